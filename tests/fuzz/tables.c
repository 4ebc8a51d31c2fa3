/* Unwind tables, DWARF expressions and the instruction decoders.
 *
 * Input: the format; a processor; the addresses of the code, the table and its companion
 * (.eh_frame_hdr or .ARM.extab); the code's size and the companion's; the companion; the table. */
#include "tests/fuzz/support/fuzz.h"
#include "unwind/analysis/instruction.h"
#include "unwind/tables/dwarf/cfi.h"
#include "unwind/tables/dwarf/expression.h"
#include "unwind/tables/exidx.h"
#include "unwind/tables/pdr.h"
#include "unwind/tables/sframe.h"

#include <stdlib.h>
#include <string.h>

enum { LOOKUPS = 12, INSTRUCTION_LIMIT = 64 };

struct sample {
    const struct arch *arch;
    uint64_t code, code_size;
    struct span table, companion;
};

static uint64_t address_at(const struct sample *sample, unsigned index)
{
    return arch_wrap(sample->arch, sample->code + sample->code_size * index / (LOOKUPS - 1));
}

static void try_cfi(const struct sample *sample, bool is_debug_frame)
{
    const struct arch *arch = sample->arch;
    uint64_t start, end;
    cfi_frames_address(sample->companion, arch->word_size, arch->big_endian, &start);
    struct cfi_table *table = cfi_table_new(
        &(struct cfi_source){.frames = sample->table,
                             .header = is_debug_frame ? (struct span){0} : sample->companion,
                             .is_debug_frame = is_debug_frame,
                             .word_size = arch->word_size,
                             .big_endian = arch->big_endian,
                             .text_address = sample->code,
                             .size_at_zero = sample->code_size});
    require(table);
    for (unsigned i = 0; i < LOOKUPS; i++) {
        struct row row;
        struct damage damage;
        uint64_t address = address_at(sample, i);
        enum lookup found = cfi_find_row(table, arch, address, &row, &damage);
        check_lookup(found, arch, &row, &damage);
        if (cfi_find_range(table, address, &start, &end))
            require(address - start < end - start);
        else
            require(found != LOOKUP_FOUND);
    }
    cfi_table_free(table);
}

static void try_eh_frame(const struct sample *sample)
{
    try_cfi(sample, false);
}

static void try_debug_frame(const struct sample *sample)
{
    try_cfi(sample, true);
}

typedef enum lookup row_finder(const struct contents *contents, const struct arch *arch,
                               uint64_t address, struct row *row, struct damage *damage);
typedef bool start_finder(const struct contents *contents, const struct arch *arch,
                          uint64_t address, uint64_t *start);

static void look_up(const struct sample *sample, struct contents *contents, row_finder *find_row,
                    start_finder *find_start)
{
    const struct segment segments[] = {
        {sample->code, sample->code_size, .executable = true},
        {sample->companion.address, sample->companion.size, sample->companion}};
    contents->segments = segments;
    contents->segment_count = COUNT_OF(segments);
    contents->big_endian = sample->arch->big_endian;
    for (unsigned i = 0; i < LOOKUPS; i++) {
        struct row row;
        struct damage damage;
        uint64_t address = address_at(sample, i), start;
        enum lookup found = find_row(contents, sample->arch, address, &row, &damage);
        check_lookup(found, sample->arch, &row, &damage);
        if (find_start && !find_start(contents, sample->arch, address, &start))
            require(found != LOOKUP_FOUND);
    }
    contents->segments = NULL;
}

/* Images offer these two tables only on the processors that have them. */
static void try_exidx(const struct sample *sample)
{
    uint64_t first, last;
    if (strncmp(sample->arch->name, "arm", 3) != 0)
        return;
    if (exidx_extab_range(sample->table, sample->arch->big_endian, &first, &last))
        require(first <= last);
    look_up(sample, &(struct contents){.exidx = sample->table}, exidx_find_row, NULL);
}

static uint64_t function_limit(const void *context, uint64_t start)
{
    const struct sample *sample = context;
    return start - sample->code < sample->code_size ? sample->code + sample->code_size : 0;
}

static void try_pdr(const struct sample *sample)
{
    if (strncmp(sample->arch->name, "mips", 4) != 0)
        return;
    struct pdr_table *table = pdr_table_new(
        &(struct pdr_source){sample->table, sample->arch->big_endian, function_limit, sample});
    require(table);
    look_up(sample, &(struct contents){.pdr = table}, pdr_find_row, pdr_find_start);
    free(table);
}

static void try_sframe(const struct sample *sample)
{
    look_up(sample, &(struct contents){.sframe = sample->table}, sframe_find_row,
            sframe_find_start);
}

static bool read_register(void *context, uint64_t column, uint64_t *value)
{
    *value = -column;
    return column < 32;
}

static bool read_memory(void *context, uint64_t address, size_t size, uint64_t *value)
{
    require(size >= 1 && size <= ((const struct arch *)context)->word_size);
    *value = low_bytes(~address, size);
    return address != 0;
}

static void try_expression(const struct sample *sample)
{
    const struct arch *arch = sample->arch;
    struct expression_host host = {(void *)arch, read_register,   read_memory,
                                   sample->code, arch->word_size, arch->big_endian};
    uint64_t value;
    if (expression_evaluate(&host, sample->table.bytes, sample->table.size,
                            sample->code_size ? &sample->code : NULL, &value))
        require(value == arch_wrap(arch, value));
}

/* A decoder may use the slots past the last register for system registers. */
static bool is_slot(uint8_t slot)
{
    return slot < SLOT_LIMIT || slot == NO_SLOT;
}

/* Gives a digest of it. */
static uint64_t check_instruction(const struct arch *arch, const struct instruction *instruction,
                                  size_t available)
{
    require(instruction->size > 0 && instruction->flow <= FLOW_STOP);
    require(instruction->flow == FLOW_STOP || instruction->size <= available);
    require(instruction->link < arch->register_count || instruction->link == NO_SLOT);
    uint64_t digest = instruction->clobbers ^ instruction->target;
    digest_add(&digest, (uint8_t[]){instruction->size, instruction->flow, instruction->next_state},
               3);
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        require(is_slot(effect->slot) && is_slot(effect->a) && is_slot(effect->b));
        require(effect->kind != EFFECT_SHIFT || (uint64_t)effect->constant < 64);
        digest_add(&digest, (uint8_t[]){effect->kind, effect->slot, effect->a, effect->b}, 4);
        digest += (uint64_t)effect->constant;
    }
    return digest;
}

/* Code from a file goes on and on, and code from memory ends after LOOKAHEAD bytes. */
static void try_decoder(const struct sample *sample)
{
    const struct arch *arch = sample->arch;
    uint8_t isa = sample->code & arch->isa_mask, state = 0;
    uint8_t set = arch_isa_in_file(arch, isa, (uint32_t)sample->code << 24);
    struct instruction whole, cut;
    for (size_t at = 0, count = 0; at < sample->table.size && count++ < INSTRUCTION_LIMIT;
         at += whole.size, state = whole.next_state) {
        struct span code = {sample->table.bytes + at, sample->table.size - at,
                            arch_wrap(arch, sample->code - isa + at)};
        instruction_decode(arch, code, set, state, &whole);
        uint64_t digest = check_instruction(arch, &whole, code.size);
        if (code.size <= LOOKAHEAD)
            continue;
        code.size = LOOKAHEAD;
        instruction_decode(arch, code, set, state, &cut);
        require(check_instruction(arch, &cut, code.size) == digest);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static void (*const formats[])(const struct sample *) = {
        try_eh_frame, try_debug_frame, try_exidx, try_pdr, try_sframe, try_expression, try_decoder};
    struct cursor input = cursor_over(bytes, size, false);
    size_t format = cursor_u8(&input) % COUNT_OF(formats);
    struct sample sample = {.arch = take_processor(&input)};
    if (!sample.arch)
        return 0;
    sample.code = take_address(&input, sample.arch);
    uint64_t table = take_address(&input, sample.arch);
    uint64_t companion = take_address(&input, sample.arch);
    sample.code_size = cursor_u16(&input);
    sample.companion = take_copy(&input, cursor_u16(&input), companion);
    sample.table = take_copy(&input, SIZE_MAX, table);
    formats[format](&sample);
    free_copy(sample.companion);
    free_copy(sample.table);
    return 0;
}
