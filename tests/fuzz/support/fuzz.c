#include "tests/fuzz/support/fuzz.h"

#include "arch/registry.h"
#include "server/loop/task.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

void broken(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: broken property: %s\n", file, line, condition);
    abort();
}

struct span take_copy(struct cursor *input, size_t size, uint64_t address)
{
    size = size < cursor_left(input) ? size : cursor_left(input);
    if (size == 0)
        return (struct span){.address = address};
    uint8_t *copy = malloc(size);
    require(copy);
    memcpy(copy, input->bytes + input->offset, size);
    input->offset += size;
    return (struct span){copy, size, address};
}

void free_copy(struct span span)
{
    free((void *)span.bytes);
}

uint64_t take_address(struct cursor *input, const struct arch *arch)
{
    return arch_wrap(arch, (uint64_t)sign_extend(cursor_u32(input), 32));
}

const struct arch *take_processor(struct cursor *input)
{
    enum { WIDE = 1, BIG_ENDIAN_DATA = 2, MICROCONTROLLER = 4, BE8 = 8, SOFT_FLOAT = 16 };
    uint16_t machine = cursor_u16(input), bits = cursor_u16(input);
    uint32_t flags = (bits & BE8 ? EF_ARM_BE8 : 0) | (bits & SOFT_FLOAT ? EF_ARM_SOFT_FLOAT : 0);
    const struct arch *arch =
        arch_by_elf(machine, flags, bits & WIDE ? 8 : 4, bits & BIG_ENDIAN_DATA);
    return arch && bits & MICROCONTROLLER && arch->microcontroller ? arch->microcontroller : arch;
}

static void check_rule(const struct arch *arch, const struct rule *rule)
{
    require(rule->kind <= RULE_AT_EXPRESSION);
    if (rule->kind == RULE_REGISTER_PLUS || rule->kind == RULE_AT_REGISTER)
        require(rule->base < arch->register_count || rule->base == NO_SLOT);
    if (rule->kind == RULE_EXPRESSION || rule->kind == RULE_AT_EXPRESSION)
        touch(rule->expression, rule->expression_size);
}

void check_lookup(enum lookup found, const struct arch *arch, const struct row *row,
                  const struct damage *damage)
{
    if (found == LOOKUP_DAMAGED)
        require(*damage->section && *damage->problem);
    if (found != LOOKUP_FOUND)
        return;
    require(row->rule_count <= arch->register_count);
    require(row->return_slot < arch->register_count || row->return_slot == NO_SLOT);
    check_rule(arch, &row->cfa);
    uint64_t seen = 0;
    for (const struct rule *rule = row->rules; rule < row->rules + row->rule_count; rule++) {
        require(rule->slot < arch->register_count && !(seen & SLOT_BIT(rule->slot)));
        seen |= SLOT_BIT(rule->slot);
        check_rule(arch, rule);
    }
}

void touch(const void *bytes, size_t size)
{
    const volatile uint8_t *each = bytes;
    if (size > 0)
        (void)each[0], (void)each[size - 1];
}

void touch_text(const char *text)
{
    if (text)
        touch(text, strlen(text) + 1);
}

void digest_add(uint64_t *digest, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *digest = (*digest ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3 + 1;
}

struct scratch scratch_with(struct span bytes)
{
    struct scratch scratch = {tmpfile()};
    require(scratch.file && (!bytes.size || fwrite(bytes.bytes, bytes.size, 1, scratch.file) == 1));
    require(fflush(scratch.file) == 0);
    snprintf(scratch.path, sizeof scratch.path, "/proc/self/fd/%d", fileno(scratch.file));
    return scratch;
}

struct span read_stream_whole(FILE *stream)
{
    require(fseek(stream, 0, SEEK_END) == 0);
    size_t size = (size_t)ftell(stream);
    uint8_t *bytes = calloc(size + 1, 1);
    require(bytes && fseek(stream, 0, SEEK_SET) == 0 && fread(bytes, 1, size, stream) == size);
    return (struct span){bytes, size, 0};
}

void in_task(void (*work)(void *argument), void *argument)
{
    require(task_run_all(work, argument));
}

struct file_trial {
    struct scratch scratch;
    struct span input;
    void (*work)(const char *path, struct span input);
};

static void run_trial(void *argument)
{
    const struct file_trial *trial = argument;
    trial->work(trial->scratch.path, trial->input);
}

void try_as_file(struct span input, void (*work)(const char *path, struct span input))
{
    struct file_trial trial = {scratch_with(input), input, work};
    in_task(run_trial, &trial);
    fclose(trial.scratch.file);
}
