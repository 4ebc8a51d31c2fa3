#include "tests/unit/support/fake_target.h"

#include "tests/unit/support/unit.h"
#include "unwind/row_cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FRAME_LIMIT = 200, ALL_PARTS = PART_TABLES | PART_DEBUG_FRAME | PART_SYMBOLS | PART_PDR };

static struct fake_target target;
static struct row_cache rows;
static char text[4096];

static bool is_missing(struct fake_target *fake, size_t item)
{
    fake->wanted[item] = true;
    return fake->unfetched[item];
}

static enum presence read_memory(void *context, uint64_t address, void *bytes, size_t size,
                                 enum memory_use use)
{
    struct fake_target *fake = context;
    uint64_t offset = address - FAKE_STACK;
    if (offset > FAKE_STACK_SIZE - size)
        return ABSENT;
    bool missing = false;
    for (size_t i = 0; i < size; i++)
        missing |= is_missing(fake, (offset + i) / 4);
    if (missing)
        return MISSING;
    memcpy(bytes, fake->stack + offset, size);
    return PRESENT;
}

static enum presence read_register(void *context, const char *names, size_t size, uint64_t *value)
{
    struct fake_target *fake = context;
    char name[16];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(names, " "), names);
    uint8_t slot = arch_slot_of_name(fake->arch, name);
    if (slot == NO_SLOT || fake->absent_registers & SLOT_BIT(slot))
        return ABSENT;
    if (is_missing(fake, FAKE_FIRST_REGISTER + slot))
        return MISSING;
    *value = low_bytes(fake->registers[slot], size);
    return PRESENT;
}

static enum presence find_module(void *context, uint64_t address, const struct module **module)
{
    struct fake_target *fake = context;
    if (is_missing(fake, FAKE_MODULE_LIST))
        return MISSING;
    *module = &fake->module;
    return address >= fake->module.start && address < fake->module.end ? PRESENT : ABSENT;
}

static void want_parts(void *context, const struct module *module, unsigned parts)
{
    ((struct fake_target *)context)->wanted_parts |= parts;
}

static void report_damage(void *context, const struct module *module, const struct damage *damage)
{
    ((struct fake_target *)context)->damage_reports++;
}

static void forget_walk(struct fake_target *fake)
{
    walk_free(&fake->walk);
    row_cache_clear(&rows);
    cfi_table_free((struct cfi_table *)fake->contents.eh_frame);
    cfi_table_free((struct cfi_table *)fake->contents.debug_frame);
}

int fake_teardown(void **state)
{
    forget_walk(&target);
    memset(&target, 0, sizeof target);
    return 0;
}

struct fake_target *fake_new(const struct arch *arch)
{
    struct fake_target *fake = &target;
    fake_teardown(NULL);
    fake->arch = arch;
    fake->eh_frame = fake->debug_frame = fake->exidx = section_for(arch, FAKE_DATA);
    fake->debug_frame.is_debug_frame = true;
    fake->segments[0] =
        (struct segment){.address = FAKE_CODE, .size = FAKE_DATA - FAKE_CODE, .executable = true};
    fake->segments[1] = (struct segment){.address = FAKE_DATA, .size = FAKE_END - FAKE_DATA};
    fake->contents = (struct contents){.segments = fake->segments,
                                       .segment_count = 2,
                                       .symbols = fake->symbols,
                                       .big_endian = arch->big_endian};
    fake->module = (struct module){FAKE_CODE, FAKE_END, 0, &fake->contents};
    fake->view = (struct view){.context = fake,
                               .read = read_memory,
                               .read_register = read_register,
                               .find_module = find_module,
                               .want_parts = want_parts,
                               .report_damage = report_damage,
                               .is_process = true};
    fake->attempt = (struct attempt){.arch = arch, .view = &fake->view, .rows = &rows};
    return fake;
}

void fake_add_function(struct fake_target *fake, const char *name, uint64_t address, uint64_t size)
{
    assert_true(fake->contents.symbol_count < sizeof fake->symbols / sizeof *fake->symbols);
    fake->symbols[fake->contents.symbol_count++] =
        (struct symbol){.address = address, .size = size, .name = name, .sized = true};
    if (strcmp(name, "_start") == 0)
        fake->contents.entry = address;
}

static uint8_t slot_named(const struct fake_target *fake, const char *name)
{
    uint8_t slot = arch_slot_of_name(fake->arch, name);
    assert_int_not_equal(slot, NO_SLOT);
    return slot;
}

void fake_set_registers(struct fake_target *fake, const char *assignments)
{
    char name[16];
    for (int used; sscanf(assignments, " %15[^=]=%n", name, &used) == 1;) {
        char *end;
        fake->registers[slot_named(fake, name)] = strtoull(assignments + used, &end, 16);
        assignments = end;
    }
}

void fake_store(struct fake_target *fake, uint64_t address, const char *words)
{
    struct section bytes = section_for(fake->arch, address);
    for (char *end; *words; words = end)
        emit_uint(&bytes, strtoull(words, &end, 16), fake->arch->word_size);
    assert_in_range(address, FAKE_STACK, FAKE_STACK + FAKE_STACK_SIZE - bytes.size);
    memcpy(fake->stack + (address - FAKE_STACK), bytes.bytes, bytes.size);
}

/* A miss that asks for nothing new would make a real driver spin. */
static void fetch(struct fake_target *fake)
{
    bool gained = fake->wanted_parts & ~fake->contents.ready;
    fake->contents.ready |= fake->wanted_parts;
    for (size_t i = 0; i < FAKE_ITEM_COUNT; i++) {
        gained |= fake->wanted[i] && fake->unfetched[i];
        fake->unfetched[i] &= !fake->wanted[i];
    }
    assert_true(gained);
    fake->fetches++;
}

static struct cfi_table *index_section(const struct section *section)
{
    struct cfi_source source = section_source(section);
    return section->size ? cfi_table_new(&source) : NULL;
}

static void begin_walk(struct fake_target *fake)
{
    forget_walk(fake);
    fake->contents.eh_frame = index_section(&fake->eh_frame);
    fake->contents.debug_frame = index_section(&fake->debug_frame);
    fake->contents.exidx = section_span(&fake->exidx);
    fake->contents.ready = ALL_PARTS & ~fake->unprepared_parts;
    fake->fetches = fake->wanted_parts = 0;
    memset(fake->wanted, 0, sizeof fake->wanted);
    struct registers first;
    registers_of_thread(&first, fake->arch);
    walk_init(&fake->walk, &first, true);
}

const char *fake_trace(struct fake_target *fake)
{
    struct walk *walk = &fake->walk;
    begin_walk(fake);
    while (walk_advance(walk, &fake->attempt, FRAME_LIMIT) == WALK_MISSED)
        fetch(fake);

    FILE *out = fmemopen(text, sizeof text, "w");
    assert_non_null(out);
    for (size_t i = 0; i < walk->count; i++) {
        const struct frame *frame = &walk->frames[i];
        if (i > 0)
            fprintf(out, "%s%s%s:", method_name(frame->method), frame->guess ? "?" : "",
                    frame->exact ? "!" : "");
        fprintf(out, "%" PRIx64 " ", frame->pc);
    }
    fputs(end_reason_name(walk->ended ? walk->end.reason : END_LIMIT), out);
    fclose(out);
    return text;
}

static bool get_register(struct fake_target *fake, size_t frame, uint8_t slot, uint64_t *value)
{
    for (;; fetch(fake)) {
        fake->attempt.missed = false;
        bool known = register_log_get(&fake->attempt, &fake->walk.registers, frame, slot, value);
        if (!fake->attempt.missed)
            return known;
    }
}

const char *fake_registers(struct fake_target *fake, size_t frame, const char *names)
{
    assert_true(frame < fake->walk.count);
    FILE *out = fmemopen(text, sizeof text, "w");
    assert_non_null(out);
    char name[16];
    for (int used; sscanf(names, "%15s%n", name, &used) == 1; names += used) {
        uint64_t value;
        if (get_register(fake, frame, slot_named(fake, name), &value))
            fprintf(out, " %" PRIx64, value);
        else
            fputs(" ?", out);
    }
    fclose(out);
    return text + 1;
}
