#include "unwind/tables/orc.h"

#include "unwind/array.h"

enum { PLACE_SIZE = 4, ENTRY_SIZE = 6, WORD = 8 };

/* DWARF's numbers, and what ORC has besides. */
enum base { DX = 1, DI = 5, BP, SP, R10 = 10, R13 = 13, PREVIOUS_SP = 32, AT_BP, AT_SP };

/* Linux 7.1 numbers them anew. */
enum { EARLIER_SP = 5, LATER_SP = 3 };
static const uint8_t earlier_bases[16] = {0, PREVIOUS_SP, DX, DI, BP, SP, R10, R13, AT_BP, AT_SP};
static const uint8_t later_bases[16] = {0, 0, DX, SP, BP, DI, R10, R13, PREVIOUS_SP, AT_SP, AT_BP};

/* Linux 6.4 puts two types before that of a call, and takes one more bit. */
enum { EARLIER_CALL = 0, LATER_CALL = 2 };

struct entry {
    int64_t sp_offset, bp_offset;
    uint8_t sp_number, bp_number, type_bits;
};

struct search {
    struct attempt *attempt;
    const struct orc_table *table;
};

static uint64_t start_of_entry(const void *context, size_t index)
{
    const struct search *search = context;
    uint64_t place = search->table->places + index * PLACE_SIZE;
    uint8_t bytes[PLACE_SIZE];
    if (search->attempt->missed ||
        !attempt_read(search->attempt, place, bytes, sizeof bytes, MEMORY_OTHER))
        return UINT64_MAX;
    return place + (uint64_t)sign_extend(bytes_to_uint(bytes, sizeof bytes, false), 32);
}

static bool find_entry(struct attempt *attempt, const struct orc_table *table, uint64_t address,
                       struct entry *entry)
{
    uint8_t bytes[ENTRY_SIZE];
    size_t count =
        count_starting_by(&(struct search){attempt, table}, table->count, address, start_of_entry);
    if (count == 0 || attempt->missed ||
        !attempt_read(attempt, table->entries + (count - 1) * ENTRY_SIZE, bytes, sizeof bytes,
                      MEMORY_OTHER))
        return false;
    struct cursor fields = cursor_over(bytes, sizeof bytes, false);
    entry->sp_offset = cursor_int(&fields, 2);
    entry->bp_offset = cursor_int(&fields, 2);
    entry->sp_number = bytes[4] & 0xf;
    entry->bp_number = bytes[4] >> 4;
    entry->type_bits = bytes[5];
    return true;
}

bool orc_calibrate(struct attempt *attempt, struct orc_table *table, uint64_t function)
{
    struct entry entry;
    if (!find_entry(attempt, table, function, &entry))
        return false;
    table->call_type = entry.type_bits;
    table->sp_number = entry.sp_number;
    return entry.sp_offset == WORD &&
           (entry.sp_number == EARLIER_SP || entry.sp_number == LATER_SP) &&
           (entry.type_bits == EARLIER_CALL || entry.type_bits == LATER_CALL);
}

static bool set_cfa(const struct arch *arch, enum base base, int64_t offset, struct row *row)
{
    if (base == 0 || base == PREVIOUS_SP)
        return false;
    uint8_t slot = arch_slot_of_dwarf(arch, base == AT_BP ? BP : base == AT_SP ? SP : base);
    row_init(row, slot, base == AT_SP ? 0 : offset, arch->pc);
    if (base == AT_BP || base == AT_SP)
        row->cfa.kind = RULE_AT_REGISTER;
    row->cfa_addend = base == AT_SP ? offset : 0;
    return true;
}

enum orc_kind orc_find_row(struct attempt *attempt, const struct orc_table *table, uint64_t address,
                           struct row *row)
{
    const struct arch *arch = attempt->arch;
    const uint8_t *bases = table->sp_number == LATER_SP ? later_bases : earlier_bases;
    struct entry entry;
    if (!find_entry(attempt, table, address, &entry) ||
        !set_cfa(arch, bases[entry.sp_number], entry.sp_offset, row))
        return ORC_NOTHING;
    uint8_t bp = arch_slot_of_dwarf(arch, BP), bp_base = bases[entry.bp_number];
    uint8_t kind = bp_base == PREVIOUS_SP ? RULE_AT_CFA
                   : bp_base == BP        ? RULE_AT_REGISTER
                                          : RULE_SAME;
    row->partial = true;
    row_set(row, (struct rule){.kind = kind, .slot = bp, .base = bp, .offset = entry.bp_offset});
    row_set(row, (struct rule){.kind = RULE_AT_CFA, .slot = arch->pc, .offset = -WORD});
    int type = (entry.type_bits & (table->call_type == LATER_CALL ? 7 : 3)) - table->call_type;
    return type >= 0 && type <= ORC_INTERRUPT - ORC_CALL ? (enum orc_kind)(ORC_CALL + type)
                                                         : ORC_NOTHING;
}
