/* "Exception Handling ABI for the Arm Architecture", sections 6, 7 and 10. */
#include "unwind/tables/exidx.h"

#include "unwind/array.h"
#include "unwind/attempt.h"

enum { ENTRY_SIZE = 8, CANTUNWIND = 1 };

/* DWARF's numbers for the registers. */
enum { COLUMN_SP = 13, COLUMN_LR = 14, COLUMN_PC = 15, COLUMN_D0 = 256 };

/* Opcodes fill each word from its most significant byte down. */
struct opcodes {
    struct cursor words;
    uint32_t word;
    unsigned left_in_word;
};

/* Follows the virtual stack pointer without knowing any value: vsp is `offset` bytes above a
 * register of the callee, or above a word that such a register leads to. That is `row->cfa`. */
struct machine {
    const struct arch *arch;
    struct opcodes opcodes;
    struct row *row;
    int64_t offset;
    bool finished, refused;
    const char *problem;
};

static bool is_compact(uint32_t word)
{
    return word >> 31;
}

static uint32_t prel31(uint32_t word, uint64_t place)
{
    return (uint32_t)(place + (uint64_t)sign_extend(word, 31));
}

static uint32_t word_at(struct span index, size_t offset, bool big_endian)
{
    return (uint32_t)bytes_to_uint(index.bytes + offset, 4, big_endian);
}

static bool has_opcode(const struct opcodes *opcodes)
{
    return opcodes->left_in_word || cursor_left(&opcodes->words);
}

static uint8_t next_byte(struct opcodes *opcodes)
{
    if (opcodes->left_in_word == 0) {
        opcodes->word = cursor_u32(&opcodes->words);
        opcodes->left_in_word = 4;
    }
    return (uint8_t)(opcodes->word >> 8 * --opcodes->left_in_word);
}

/* `bytes` begin with the word that names the model. */
static const char *open_opcodes(struct span bytes, bool big_endian, struct opcodes *opcodes)
{
    struct cursor cursor = cursor_over(bytes.bytes, bytes.size, big_endian);
    uint32_t word = cursor_u32(&cursor), more_words = 0;
    opcodes->left_in_word = 3;
    if (!is_compact(word)) {
        /* A personality routine's own data. Those of gcc and LLVM all begin it alike. */
        word = cursor_u32(&cursor);
        more_words = word >> 24;
    } else if (word >> 24 == 0x81 || word >> 24 == 0x82) {
        more_words = word >> 16 & 0xff;
        opcodes->left_in_word = 2;
    } else if (word >> 24 != 0x80) {
        return "an entry has an unknown personality model";
    }
    opcodes->word = word;
    opcodes->words = cursor_take(&cursor, 4 * more_words);
    return cursor.failed ? "an entry's opcodes lie outside the file" : NULL;
}

static void reject(struct machine *machine)
{
    machine->problem = "an entry has a spare or reserved opcode";
}

static bool vsp_was_loaded(const struct machine *machine)
{
    return machine->row->cfa.kind == RULE_AT_REGISTER;
}

/* A RULE_AT_CFA counts from the loaded word until finish() knows where the CFA is. */
static struct rule pop(struct machine *machine, unsigned column, int64_t size)
{
    struct rule rule = {.kind = vsp_was_loaded(machine) ? RULE_AT_CFA : RULE_AT_REGISTER,
                        .slot = arch_slot_of_dwarf(machine->arch, column),
                        .base = machine->row->cfa.base,
                        .offset = machine->offset};
    machine->offset += size;
    return rule;
}

static void set_vsp(struct machine *machine, struct rule source)
{
    if (vsp_was_loaded(machine))
        machine->problem = "an entry replaces a stack pointer that it has loaded";
    machine->row->cfa = source;
    machine->offset = 0;
}

static void copy_to_vsp(struct machine *machine, unsigned column)
{
    uint8_t slot = arch_slot_of_dwarf(machine->arch, column);
    const struct rule *popped = row_find(machine->row, slot);
    if (column == COLUMN_SP || column == COLUMN_PC)
        reject(machine);
    else
        set_vsp(machine,
                popped ? *popped : (struct rule){.kind = RULE_REGISTER_PLUS, .base = slot});
}

static void pop_core(struct machine *machine, unsigned mask)
{
    struct rule sp = {0};
    for (unsigned column = 0; column <= COLUMN_PC; column++) {
        if (!(mask >> column & 1))
            continue;
        if (column == COLUMN_SP)
            sp = pop(machine, column, 4);
        else
            row_set(machine->row, pop(machine, column, 4));
    }
    if (mask >> COLUMN_SP & 1)
        set_vsp(machine, sp);
}

static void pop_doubles(struct machine *machine, unsigned first, unsigned count, unsigned padding)
{
    for (unsigned i = 0; i < count; i++)
        row_set(machine->row, pop(machine, COLUMN_D0 + first + i, 8));
    machine->offset += padding;
}

/* The operand `sssscccc` means registers s to s+c. */
static void pop_double_range(struct machine *machine, unsigned bank, unsigned padding)
{
    uint8_t range = next_byte(&machine->opcodes);
    pop_doubles(machine, bank + (range >> 4), (range & 0xfU) + 1, padding);
}

/* The operand `0000iiii`, which may not be 0. */
static unsigned read_low_mask(struct machine *machine)
{
    uint8_t mask = next_byte(&machine->opcodes);
    if (mask == 0 || mask > 0xf)
        reject(machine);
    return mask;
}

static uint32_t read_uleb(struct opcodes *opcodes)
{
    uint32_t value = 0;
    uint8_t byte = 0x80;
    for (unsigned shift = 0; byte & 0x80; shift += 7) {
        byte = next_byte(opcodes);
        value |= shift < 32 ? (uint32_t)(byte & 0x7f) << shift : 0;
    }
    return value;
}

/* 0xb0 and above. */
static void execute_extended(struct machine *machine, uint8_t opcode)
{
    enum { FSTMX_PADDING = 4 };
    unsigned count = (opcode & 7U) + 1;
    switch (opcode) {
    case 0xb0: /* finish */
        machine->finished = true;
        break;
    case 0xb1: /* pop {r0-r3} under a mask */
        pop_core(machine, read_low_mask(machine));
        break;
    case 0xb2: /* vsp += 0x204 + 4 * uleb */
        machine->offset += 0x204 + 4 * (int64_t)read_uleb(&machine->opcodes);
        break;
    case 0xb3: /* fldmx {d(s)-d(s+c)} */
        pop_double_range(machine, 0, FSTMX_PADDING);
        break;
    case 0xb4: /* pop the return address's authentication code */
        machine->offset += 4;
        break;
    case 0xb5: /* vsp is the modifier of that code */
        break;
    case 0xc6: /* pop {wR(s)-wR(s+c)} */
        machine->offset += 8 * ((next_byte(&machine->opcodes) & 0xf) + 1);
        break;
    case 0xc7: /* pop {wCGR0-wCGR3} under a mask */
        machine->offset += 4 * __builtin_popcount(read_low_mask(machine));
        break;
    case 0xc8: /* vpop {d(16+s)-d(16+s+c)} */
        pop_double_range(machine, 16, 0);
        break;
    case 0xc9: /* vpop {d(s)-d(s+c)} */
        pop_double_range(machine, 0, 0);
        break;
    default:
        if ((opcode & 0xf8) == 0xb8) /* fldmx {d8-d(8+n)} */
            pop_doubles(machine, 8, count, FSTMX_PADDING);
        else if ((opcode & 0xf8) == 0xc0) /* pop {wR10-wR(10+n)} */
            machine->offset += 8 * count;
        else if ((opcode & 0xf8) == 0xd0) /* vpop {d8-d(8+n)} */
            pop_doubles(machine, 8, count, 0);
        else
            reject(machine);
    }
}

static void execute(struct machine *machine, uint8_t opcode)
{
    if (opcode < 0x80) { /* vsp += or -= 4 * n + 4 */
        int64_t distance = 4 * (opcode & 0x3f) + 4;
        machine->offset += opcode & 0x40 ? -distance : distance;
    } else if (opcode < 0x90) { /* pop {r4-r15} under a mask, or refuse to unwind */
        unsigned mask = (opcode & 0xfU) << 8 | next_byte(&machine->opcodes);
        machine->finished = machine->refused = mask == 0;
        pop_core(machine, mask << 4);
    } else if (opcode < 0xa0) { /* vsp = r(n) */
        copy_to_vsp(machine, opcode & 0xfU);
    } else if (opcode < 0xb0) { /* pop {r4-r(4+n)}, and perhaps lr */
        unsigned mask = ((2U << (opcode & 7)) - 1) << 4;
        pop_core(machine, opcode & 8 ? mask | 1U << COLUMN_LR : mask);
    } else {
        execute_extended(machine, opcode);
    }
}

static void finish(struct machine *machine)
{
    struct row *row = machine->row;
    if (vsp_was_loaded(machine))
        row->cfa_addend = machine->offset;
    else
        row->cfa.offset = machine->offset;
    for (size_t i = 0; i < row->rule_count; i++) {
        if (row->rules[i].kind == RULE_AT_CFA)
            row->rules[i].offset -= machine->offset;
    }
    if (row_find(row, machine->arch->pc)) {
        row->return_slot = machine->arch->pc;
        row->interrupted = true;
    }
}

static void run(struct machine *machine)
{
    row_init(machine->row, machine->arch->sp, 0, machine->arch->link);
    while (has_opcode(&machine->opcodes) && !machine->finished && !machine->problem)
        execute(machine, next_byte(&machine->opcodes));
    if (machine->opcodes.words.failed)
        machine->problem = "an entry's last opcode is cut short";
    finish(machine);
}

static enum lookup decode(const struct arch *arch, struct span bytes, bool big_endian,
                          struct row *row, const char **problem)
{
    struct machine machine = {.arch = arch, .row = row};
    machine.problem = open_opcodes(bytes, big_endian, &machine.opcodes);
    if (!machine.problem)
        run(&machine);
    *problem = machine.problem;
    return machine.problem ? LOOKUP_DAMAGED : machine.refused ? LOOKUP_NONE : LOOKUP_FOUND;
}

static uint64_t start_of_entry(const void *table, size_t position)
{
    const struct contents *contents = table;
    struct span index = contents->exidx;
    size_t offset = position * ENTRY_SIZE;
    return prel31(word_at(index, offset, contents->big_endian), index.address + offset);
}

enum lookup exidx_find_row(const struct contents *contents, const struct arch *arch,
                           uint64_t address, struct row *row, struct damage *damage)
{
    struct span index = contents->exidx;
    size_t count = count_starting_by(contents, index.size / ENTRY_SIZE, address, start_of_entry);
    if (count == 0)
        return LOOKUP_NONE;
    size_t entry = (count - 1) * ENTRY_SIZE, second = entry + 4;
    uint32_t word = word_at(index, second, contents->big_endian);
    if (word == CANTUNWIND)
        return LOOKUP_NONE;

    struct span bytes = is_compact(word)
                            ? (struct span){.bytes = index.bytes + second, .size = 4}
                            : contents_bytes_at(contents, prel31(word, index.address + second));
    const char *problem;
    enum lookup found = decode(arch, bytes, contents->big_endian, row, &problem);
    *damage = (struct damage){".ARM.exidx", entry, problem};
    return found;
}

struct live_index {
    struct attempt *attempt;
    uint64_t start;
};

static bool read_word(struct attempt *attempt, uint64_t address, uint8_t bytes[4], uint32_t *word)
{
    if (attempt->missed || !attempt_read(attempt, address, bytes, 4, MEMORY_OTHER))
        return false;
    *word = (uint32_t)bytes_to_uint(bytes, 4, attempt->arch->big_endian);
    return true;
}

static uint64_t start_of_live_entry(const void *table, size_t position)
{
    const struct live_index *index = table;
    uint64_t place = index->start + position * ENTRY_SIZE;
    uint8_t bytes[4];
    uint32_t word;
    return read_word(index->attempt, place, bytes, &word) ? prel31(word, place) : UINT64_MAX;
}

bool exidx_find_live_row(struct attempt *attempt, struct address_range index, uint64_t address,
                         struct row *row)
{
    uint8_t bytes[32]; /* more than any function's opcodes take */
    uint32_t word;
    size_t count = count_starting_by(&(struct live_index){attempt, index.start},
                                     (size_t)(index.end - index.start) / ENTRY_SIZE, address,
                                     start_of_live_entry);
    uint64_t second = index.start + count * ENTRY_SIZE - 4;
    if (count == 0 || !read_word(attempt, second, bytes, &word) || word == CANTUNWIND ||
        (!is_compact(word) &&
         !attempt_read(attempt, prel31(word, second), bytes, sizeof bytes, MEMORY_OTHER)))
        return false;
    struct span opcodes = {.bytes = bytes, .size = is_compact(word) ? 4 : sizeof bytes};
    const char *problem;
    return decode(attempt->arch, opcodes, attempt->arch->big_endian, row, &problem) == LOOKUP_FOUND;
}

bool exidx_extab_range(struct span index, bool big_endian, uint64_t *first, uint64_t *last)
{
    *first = UINT64_MAX;
    *last = 0;
    for (size_t second = 4; second + 4 <= index.size; second += ENTRY_SIZE) {
        uint32_t word = word_at(index, second, big_endian);
        if (word == CANTUNWIND || is_compact(word))
            continue;
        uint64_t address = prel31(word, index.address + second);
        *first = address < *first ? address : *first;
        *last = address > *last ? address : *last;
    }
    return *first <= *last;
}
