#include "unwind/tables/pdr.h"

#include "unwind/array.h"

#include <stdlib.h>

enum { RECORD_SIZE = 32, REGISTER_COUNT = 32, WORD_SIZE = 4, COMPRESSED_ISA_BIT = 1 };

struct function {
    uint64_t start, end;
    size_t offset; /* of its record */
};

struct pdr_table {
    struct cursor records;
    size_t count;
    struct function functions[]; /* by start */
};

struct record {
    uint32_t address;
    uint32_t saved;     /* a bit for each general register */
    int64_t top_offset; /* from the CFA to the highest of those; the others follow downward */
    int64_t frame_size;
    uint32_t frame_register, return_register;
};

static struct record read_record(struct cursor cursor, size_t offset)
{
    struct record record;
    cursor_seek(&cursor, offset);
    record.address = cursor_u32(&cursor) & ~(uint32_t)COMPRESSED_ISA_BIT;
    record.saved = cursor_u32(&cursor);
    record.top_offset = cursor_int(&cursor, WORD_SIZE);
    cursor_skip(&cursor, 8); /* the same pair for floating-point registers */
    record.frame_size = cursor_int(&cursor, WORD_SIZE);
    record.frame_register = cursor_u32(&cursor);
    record.return_register = cursor_u32(&cursor);
    return record;
}

/* Of records for one address, the first in the file sorts last and so is the one found. */
static int compare_functions(const void *left, const void *right)
{
    const struct function *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->offset < b->offset) - (a->offset > b->offset);
}

struct pdr_table *pdr_table_new(const struct pdr_source *source)
{
    size_t count = source->records.size / RECORD_SIZE;
    struct pdr_table *table = malloc(sizeof *table + count * sizeof *table->functions);
    if (!table)
        return NULL;
    table->records = cursor_over(source->records.bytes, source->records.size, source->big_endian);
    table->count = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t start = read_record(table->records, i * RECORD_SIZE).address;
        /* Linkers leave the records of discarded functions at address 0. */
        uint64_t end = start ? source->function_limit(source->context, start) : 0;
        if (end > start)
            table->functions[table->count++] = (struct function){start, end, i * RECORD_SIZE};
    }
    qsort(table->functions, table->count, sizeof *table->functions, compare_functions);
    return table;
}

static uint64_t start_of_function(const void *functions, size_t index)
{
    return ((const struct function *)functions)[index].start;
}

static const struct function *find_function(const struct pdr_table *table, uint64_t address)
{
    size_t count =
        table ? count_starting_by(table->functions, table->count, address, start_of_function) : 0;
    return count && address < table->functions[count - 1].end ? &table->functions[count - 1] : NULL;
}

static enum lookup damaged(struct damage *damage, size_t offset, const char *problem)
{
    *damage = (struct damage){".pdr", offset, problem};
    return LOOKUP_DAMAGED;
}

enum lookup pdr_find_row(const struct contents *contents, const struct arch *arch, uint64_t address,
                         struct row *row, struct damage *damage)
{
    const struct pdr_table *table = contents->pdr;
    const struct function *function = find_function(table, address);
    if (!function) {
        size_t excess = table ? table->records.end % RECORD_SIZE : 0;
        return excess ? damaged(damage, table->records.end - excess, "a record is cut short")
                      : LOOKUP_NONE;
    }
    struct record record = read_record(table->records, function->offset);
    if (record.frame_register >= REGISTER_COUNT || record.return_register >= REGISTER_COUNT)
        return damaged(damage, function->offset, "unknown register");
    if (record.frame_size < 0 || record.frame_size % WORD_SIZE || record.top_offset % WORD_SIZE)
        return damaged(damage, function->offset, "impossible frame layout");
    /* Assembly with no .frame directive gets a record of zeros. glibc's clone() names the stack
     * pointer as its return register, and a frame size that it does not use. */
    if (!record.frame_register || !record.return_register ||
        arch_slot_of_dwarf(arch, record.return_register) == arch->sp)
        return LOOKUP_NONE;

    row_init(row, arch_slot_of_dwarf(arch, record.frame_register), record.frame_size,
             arch_slot_of_dwarf(arch, record.return_register));
    struct rule rule = {.kind = RULE_AT_CFA, .offset = record.top_offset};
    for (unsigned number = REGISTER_COUNT; number--;) {
        if (record.saved >> number & 1) {
            rule.slot = arch_slot_of_dwarf(arch, number);
            row_set(row, rule);
            rule.offset -= WORD_SIZE;
        }
    }
    return LOOKUP_FOUND;
}

bool pdr_find_start(const struct contents *contents, const struct arch *arch, uint64_t address,
                    uint64_t *start)
{
    (void)arch;
    const struct function *function = find_function(contents->pdr, address);
    if (function)
        *start = function->start;
    return function != NULL;
}
