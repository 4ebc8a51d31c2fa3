#include "unwind/tables/sframe.h"

#include "unwind/array.h"
#include "unwind/elf_abi.h"

enum {
    MAGIC = 0xdee2,
    VERSION_OFFSET = 2,
    FLAGS_OFFSET = 3,
    ABI_OFFSET = 4,
    NEWEST_VERSION = 3,

    HEADER_SORTED = 1,
    HEADER_PC_RELATIVE = 4,
    HEADER_KNOWN_FLAGS = 7,

    FUNCTION_START_WIDTH = 0x0f,
    FUNCTION_REPEATS = 0x10,
    FUNCTION_SIGNAL = 0x80,
    TYPE_MASK = 0x1f,
    TYPE_FLEXIBLE = 1,
    VERSION_1_REPEAT = 16, /* it has no field for this, and repeats only in a PLT */

    ROW_FROM_SP = 1,

    CONTROL_FROM_REGISTER = 1,
    CONTROL_LOADS = 2,
    CONTROL_REGISTER_SHIFT = 3,
};

static const uint8_t descriptor_sizes[NEWEST_VERSION + 1] = {0, 17, 20, 16};

struct table {
    const struct arch *arch;
    const struct sframe_abi *abi;
    struct damage *damage;
    uint64_t address;
    uint8_t version, flags;
    int64_t fixed_fp, fixed_ra; /* from the CFA; 0 where the rows tell */
    uint32_t function_count;
    struct cursor descriptors, rows;
};

struct function {
    uint64_t start;
    uint32_t size, row_count;
    uint8_t info, type, repeat;
    size_t offset; /* of its descriptor */
    struct cursor rows;
};

struct stored_row {
    size_t offset;
    uint8_t info;
    struct cursor words;
};

static size_t word_size(const struct stored_row *row)
{
    unsigned code = row->info >> 5 & 3;
    return code == 0 ? 1 : code == 1 ? 2 : code == 2 ? 4 : 8;
}

static enum lookup damaged(const struct table *table, size_t offset, const char *problem)
{
    *table->damage = (struct damage){".sframe", offset, problem};
    return LOOKUP_DAMAGED;
}

static struct cursor area_at(struct cursor body, uint32_t offset, uint64_t size)
{
    cursor_skip(&body, offset);
    return cursor_take(&body, size);
}

static enum lookup read_header(struct table *table, const struct contents *contents)
{
    struct span section = contents->sframe;
    if (!section.size)
        return LOOKUP_NONE;
    struct cursor cursor = cursor_over(section.bytes, section.size, contents->big_endian);
    table->address = section.address;
    if (cursor_u16(&cursor) != MAGIC)
        return damaged(table, 0, "wrong magic number");
    table->version = cursor_u8(&cursor);
    if (table->version < 1 || table->version > NEWEST_VERSION)
        return damaged(table, VERSION_OFFSET, "unknown version");
    table->flags = cursor_u8(&cursor);
    if (table->flags & ~HEADER_KNOWN_FLAGS)
        return damaged(table, FLAGS_OFFSET, "unknown flags");
    table->abi = &table->arch->elf->sframe;
    uint8_t id = cursor_u8(&cursor);
    if (!id || (id != table->abi->big_endian_id && id != table->abi->little_endian_id))
        return damaged(table, ABI_OFFSET, "the ABI is not this processor's");
    table->fixed_fp = cursor_int(&cursor, 1);
    table->fixed_ra = cursor_int(&cursor, 1);
    uint8_t auxiliary_size = cursor_u8(&cursor);
    size_t counts_offset = cursor.offset;
    table->function_count = cursor_u32(&cursor);
    cursor_skip(&cursor, 4); /* the number of rows */
    uint32_t rows_size = cursor_u32(&cursor);
    uint32_t descriptors_offset = cursor_u32(&cursor);
    uint32_t rows_offset = cursor_u32(&cursor);
    cursor_skip(&cursor, auxiliary_size);
    table->descriptors =
        area_at(cursor, descriptors_offset,
                (uint64_t)table->function_count * descriptor_sizes[table->version]);
    table->rows = area_at(cursor, rows_offset, rows_size);
    if (table->descriptors.failed || table->rows.failed)
        return damaged(table, counts_offset, "the header describes more than the section holds");
    return LOOKUP_FOUND;
}

/* Fills in the function's range, and gives a cursor over the rest of its descriptor. */
static struct cursor read_range(const struct table *table, size_t index, struct function *function)
{
    struct cursor cursor = table->descriptors;
    cursor_skip(&cursor, index * descriptor_sizes[table->version]);
    function->offset = cursor.offset;
    uint64_t base = table->address + (table->flags & HEADER_PC_RELATIVE ? cursor.offset : 0);
    function->start = base + (uint64_t)cursor_int(&cursor, table->version < 3 ? 4 : 8);
    function->size = cursor_u32(&cursor);
    return cursor;
}

static enum lookup read_attributes(const struct table *table, struct cursor descriptor,
                                   struct function *function)
{
    struct cursor *rows = &function->rows;
    *rows = table->rows;
    cursor_skip(rows, cursor_u32(&descriptor));
    if (table->version < 3) {
        function->row_count = cursor_u32(&descriptor);
        function->info = cursor_u8(&descriptor) & (uint8_t)~FUNCTION_SIGNAL;
        function->type = 0;
        function->repeat = table->version == 1 ? VERSION_1_REPEAT : cursor_u8(&descriptor);
    } else {
        function->row_count = cursor_u16(rows);
        function->info = cursor_u8(rows);
        function->type = cursor_u8(rows) & TYPE_MASK;
        function->repeat = cursor_u8(rows);
    }
    if (rows->failed)
        return damaged(table, function->offset, "a function's rows lie outside the section");
    if ((function->info & FUNCTION_START_WIDTH) > 2 || function->type > TYPE_FLEXIBLE)
        return damaged(table, function->offset, "unknown type of function");
    if (function->info & FUNCTION_REPEATS && !function->repeat)
        return damaged(table, function->offset, "a repeating block has no size");
    return LOOKUP_FOUND;
}

static uint64_t start_of_function(const void *table, size_t index)
{
    struct function function;
    read_range(table, index, &function);
    return function.start;
}

static enum lookup find_function(struct table *table, const struct contents *contents,
                                 uint64_t address, struct function *function)
{
    enum lookup found = read_header(table, contents);
    if (found != LOOKUP_FOUND)
        return found;
    bool sorted = table->flags & HEADER_SORTED;
    size_t count = table->function_count;
    if (sorted)
        count = count_starting_by(table, count, address, start_of_function);
    for (size_t i = count; i--;) {
        struct cursor rest = read_range(table, i, function);
        if (address - function->start < function->size)
            return read_attributes(table, rest, function);
        /* An empty function shares its start with the next. */
        if (sorted && function->size)
            break;
    }
    return LOOKUP_NONE;
}

static enum lookup find_stored_row(const struct table *table, struct function *function,
                                   uint64_t address, struct stored_row *best)
{
    struct cursor *rows = &function->rows;
    uint64_t into = address - function->start;
    if (function->info & FUNCTION_REPEATS)
        into %= function->repeat;
    enum lookup found = LOOKUP_NONE;
    for (uint32_t i = 0; i < function->row_count; i++) {
        struct stored_row row = {.offset = rows->offset};
        if (cursor_uint(rows, 1U << (function->info & FUNCTION_START_WIDTH)) > into)
            break;
        row.info = cursor_u8(rows);
        row.words = cursor_take(rows, (uint64_t)(row.info >> 1 & 15) * word_size(&row));
        if (rows->failed)
            return damaged(table, row.offset, "a row is cut short");
        if (word_size(&row) > 4)
            return damaged(table, row.offset, "unknown size of offsets");
        *best = row;
        found = LOOKUP_FOUND;
    }
    return found;
}

static int64_t next_word(struct stored_row *stored)
{
    return cursor_int(&stored->words, word_size(stored));
}

static int64_t cfa_offset(const struct table *table, int64_t word)
{
    return word * table->abi->cfa_scale + table->abi->cfa_addend;
}

/* For a register that the row does not mention. */
static struct rule implied_rule(int64_t fixed_offset)
{
    return (struct rule){.kind = fixed_offset ? RULE_AT_CFA : RULE_SAME, .offset = fixed_offset};
}

static struct rule read_plain_rule(const struct table *table, struct stored_row *stored,
                                   int64_t fixed_offset)
{
    if (fixed_offset || !cursor_left(&stored->words))
        return implied_rule(fixed_offset);
    int64_t word = next_word(stored);
    if (word % 2 && table->abi->odd_words_are_registers && table->version < 3)
        return (struct rule){.kind = RULE_REGISTER_PLUS,
                             .base = arch_slot_of_dwarf(table->arch, (uint64_t)word >> 1)};
    return implied_rule(word); /* 0 is padding, for a register that has not been saved */
}

static struct rule read_flexible_rule(const struct table *table, struct stored_row *stored,
                                      int64_t fixed_offset)
{
    uint64_t control =
        cursor_left(&stored->words) ? cursor_uint(&stored->words, word_size(stored)) : 0;
    if (!control)
        return implied_rule(fixed_offset);
    bool loads = control & CONTROL_LOADS;
    struct rule rule = {.kind = loads ? RULE_AT_CFA : RULE_CFA_PLUS, .offset = next_word(stored)};
    if (control & CONTROL_FROM_REGISTER) {
        rule.kind = loads ? RULE_AT_REGISTER : RULE_REGISTER_PLUS;
        rule.base = arch_slot_of_dwarf(table->arch, control >> CONTROL_REGISTER_SHIFT);
    }
    return rule;
}

static enum lookup translate(const struct table *table, const struct function *function,
                             struct stored_row *stored, struct row *row)
{
    const struct sframe_abi *abi = table->abi;
    uint8_t base = arch_slot_of_dwarf(table->arch, stored->info & ROW_FROM_SP ? abi->sp : abi->fp);
    row_init(row, base, 0, arch_slot_of_dwarf(table->arch, abi->ra));
    row->partial = true;
    row->interrupted = function->info & FUNCTION_SIGNAL;
    if (!cursor_left(&stored->words) && table->version > 1) {
        row_set(row, (struct rule){.kind = RULE_UNDEFINED, .slot = row->return_slot});
        return LOOKUP_FOUND;
    }

    struct rule ra, fp;
    if (function->type == TYPE_FLEXIBLE) {
        row->cfa = read_flexible_rule(table, stored, 0);
        ra = read_flexible_rule(table, stored, table->fixed_ra);
        fp = read_flexible_rule(table, stored, table->fixed_fp);
    } else {
        row->cfa.offset = next_word(stored);
        ra = read_plain_rule(table, stored, table->fixed_ra);
        fp = read_plain_rule(table, stored, table->fixed_fp);
    }
    if (stored->words.failed)
        return damaged(table, stored->offset, "a row lacks an offset");
    if (row->cfa.kind != RULE_REGISTER_PLUS && row->cfa.kind != RULE_AT_REGISTER)
        return damaged(table, stored->offset, "the CFA is based on no register");
    row->cfa.offset = cfa_offset(table, row->cfa.offset);
    ra.slot = row->return_slot;
    fp.slot = arch_slot_of_dwarf(table->arch, abi->fp);
    row_set(row, ra);
    row_set(row, fp);
    return LOOKUP_FOUND;
}

enum lookup sframe_find_row(const struct contents *contents, const struct arch *arch,
                            uint64_t address, struct row *row, struct damage *damage)
{
    struct table table = {.arch = arch, .damage = damage};
    struct function function;
    struct stored_row stored;
    enum lookup found = find_function(&table, contents, address, &function);
    if (found == LOOKUP_FOUND)
        found = find_stored_row(&table, &function, address, &stored);
    return found == LOOKUP_FOUND ? translate(&table, &function, &stored, row) : found;
}

bool sframe_find_start(const struct contents *contents, const struct arch *arch, uint64_t address,
                       uint64_t *start)
{
    struct damage ignored;
    struct table table = {.arch = arch, .damage = &ignored};
    struct function function;
    if (find_function(&table, contents, address, &function) != LOOKUP_FOUND)
        return false;
    uint64_t into = address - function.start;
    *start = address - (function.info & FUNCTION_REPEATS ? into % function.repeat : into);
    return true;
}
