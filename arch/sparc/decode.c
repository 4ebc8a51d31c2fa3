/* SPARC V9, with the extensions of UltraSPARC and of the T4. */
#include "arch/sparc/sparc.h"
#include "arch/table.h"
#include "unwind/analysis/instruction.h"

enum { FORMAT_BRANCH, FORMAT_CALL, FORMAT_ARITHMETIC, FORMAT_MEMORY };
enum { OP_OR = 0x02, OP_SLL = 0x25, OP_JMPL = 0x38, OP_RETURN, OP_SAVE = 0x3c, OP_RESTORE };
enum { ALTERNATE_SPACE = 0x10 };
enum { CONDITION_NEVER = 0, CONDITION_ALWAYS = 8 };
enum { G1 = 1, BANK = 8, WORD = 8, NOP = 0x01000000, SAVE_TO_SP = 0x9de3 };

struct lowering {
    struct instruction *out;
    uint64_t address;
    uint32_t word;
    uint32_t following[2]; /* the next instructions; 0 where the code ends */
    uint8_t rd, rs1, rs2;  /* NO_SLOT for %g0, which reads as 0 and ignores writes */
    int64_t immediate;     /* the second operand is rs2 + immediate, of which one is 0 */
};

static void emit_sum(const struct lowering *s, uint8_t slot)
{
    emit_operation(s->out, EFFECT_ADD, slot, s->rs1, s->rs2, s->immediate);
}

/* `kind` says what is written: 'd' rd, 'D' the pair at rd, '-' no general register. '.' is no
 * instruction. */
static void clobber_result(const struct lowering *s, char kind)
{
    if (kind == 'd' || kind == 'D')
        emit_clobber(s->out, s->rd);
    if (kind == 'D')
        emit_clobber(s->out, (uint8_t)bit_field(s->word, 29, 25) | 1);
    if (kind == '.')
        s->out->flow = FLOW_STOP;
}

/* Register windows. The processor writes a window to its save area only when it runs out of them,
 * but unwind tables speak as if `save` had done so, and so do we. */

static void transfer_window(const struct lowering *s, enum effect_kind kind)
{
    for (int slot = SPARC_L0; slot <= SPARC_I7; slot++)
        emit(s->out, (struct effect){(uint8_t)kind, (uint8_t)slot, SPARC_SP, NO_SLOT, WORD,
                                     SPARC_STACK_BIAS + WORD * (slot - SPARC_L0)});
}

static void move_bank(const struct lowering *s, uint8_t to, uint8_t from)
{
    for (int i = 0; i < BANK; i++)
        emit_add(s->out, (uint8_t)(to + i), (uint8_t)(from + i), 0);
}

static void lower_save(const struct lowering *s)
{
    emit_sum(s, SCRATCH_SLOT);
    transfer_window(s, EFFECT_STORE);
    move_bank(s, SPARC_I0, SPARC_O0);
    emit_add(s->out, s->rd, SCRATCH_SLOT, 0);
    s->out->clobbers = SLOT_RANGE(SPARC_O0, SPARC_I0 - 1);
    if (s->rd != NO_SLOT)
        s->out->clobbers &= ~SLOT_BIT(s->rd);
}

static void restore_window(const struct lowering *s)
{
    move_bank(s, SPARC_O0, SPARC_I0);
    transfer_window(s, EFFECT_LOAD);
}

static void lower_restore(const struct lowering *s)
{
    if (s->rd != NO_SLOT)
        emit_sum(s, SCRATCH_SLOT);
    restore_window(s);
    emit_add(s->out, s->rd, SCRATCH_SLOT, 0);
}

/* Flow. */

/* Whether the delay slot replaces the link that a call leaves in %o7, making it a tail call. */
static bool slot_discards_link(const struct lowering *s)
{
    unsigned operation = bit_field(s->following[0], 24, 19);
    return s->following[0] >> 30 == FORMAT_ARITHMETIC &&
           (operation == OP_RESTORE ||
            (operation == OP_OR && slot_at(s->following[0], 25) == SPARC_O7));
}

static void lower_call(const struct lowering *s)
{
    s->out->target = s->address + (uint64_t)(sign_extend(s->word, 30) * 4);
    s->out->delay = DELAY_ALWAYS;
    /* `call .+8` reads the pc, unless the callee happens to come next. */
    bool reads_pc = s->out->target == s->address + 8 && s->following[1] >> 16 != SAVE_TO_SP;
    s->out->flow = reads_pc || slot_discards_link(s) ? FLOW_JUMP : FLOW_CALL;
    if (s->out->flow == FLOW_JUMP)
        emit_clobber(s->out, SPARC_O7);
}

static void lower_register_jump(const struct lowering *s)
{
    emit_sum(s, SPARC_PC);
    s->out->delay = DELAY_ALWAYS;
    if (s->rd == NO_SLOT) {
        bool returns = (s->rs1 == SPARC_O7 || s->rs1 == SPARC_I7) && s->immediate == 8;
        s->out->flow = returns ? FLOW_RETURN : FLOW_INDIRECT;
    } else if (s->rd == SPARC_O7 && slot_discards_link(s)) {
        s->out->flow = FLOW_TAIL_CALL;
        emit_clobber(s->out, SPARC_O7);
    } else {
        s->out->flow = FLOW_CALL_INDIRECT;
        s->out->link = s->rd;
    }
}

static void lower_return(const struct lowering *s)
{
    emit_sum(s, SPARC_PC);
    restore_window(s);
    s->out->flow = FLOW_RETURN;
    s->out->delay = DELAY_ALWAYS;
}

static void jump_by(const struct lowering *s, int64_t instructions)
{
    s->out->flow = FLOW_JUMP;
    s->out->target = s->address + (uint64_t)(instructions * 4);
}

static void lower_branch(const struct lowering *s, unsigned condition, int64_t distance)
{
    bool annuls = bit_field(s->word, 29, 29);
    if (condition == CONDITION_NEVER) {
        if (annuls)
            jump_by(s, 2);
        return;
    }
    jump_by(s, distance);
    s->out->conditional = condition != CONDITION_ALWAYS;
    s->out->delay = !annuls ? DELAY_ALWAYS : s->out->conditional ? DELAY_IF_TAKEN : DELAY_NONE;
}

static void lower_register_branch(const struct lowering *s)
{
    uint32_t word = s->word;
    if (bit_field(word, 28, 28)) { /* cwbe and its like compare, and have no delay slot */
        jump_by(s, sign_extend(bit_field(word, 20, 19) << 8 | bit_field(word, 12, 5), 10));
        s->out->conditional = true;
    } else if (bit_field(word, 26, 25)) { /* brz to brgez */
        lower_branch(s, bit_field(word, 27, 25),
                     sign_extend(bit_field(word, 21, 20) << 14 | bit_field(word, 13, 0), 16));
    } else {
        s->out->flow = FLOW_STOP;
    }
}

static void lower_branch_format(const struct lowering *s)
{
    unsigned condition = bit_field(s->word, 28, 25);
    /* clang-format off */
    switch (bit_field(s->word, 24, 22)) {
    case 1: case 5: lower_branch(s, condition, sign_extend(s->word, 19)); break; /* predicted */
    case 2: case 6: lower_branch(s, condition, sign_extend(s->word, 22)); break;
    case 3: lower_register_branch(s); break;
    case 4: /* sethi */
        emit_constant(s->out, s->rd, (int64_t)bit_field(s->word, 21, 0) << 10);
        s->out->is_padding = s->word == NOP;
        break;
    default: s->out->flow = FLOW_STOP; /* illtrap */
    }
    /* clang-format on */
}

static void lower_trap(const struct lowering *s)
{
    enum { BREAKPOINT = 1, DIVISION_BY_ZERO = 2, FLUSH_WINDOWS = 3, ABORT = 5 };
    int64_t number = s->immediate & 0xff;
    if (bit_field(s->word, 28, 25) != CONDITION_ALWAYS || number == FLUSH_WINDOWS)
        return;
    if (number == BREAKPOINT || number == DIVISION_BY_ZERO || number == ABORT)
        s->out->flow = FLOW_STOP;
    else /* a system call */
        s->out->clobbers = SLOT_BIT(G1) | SLOT_RANGE(SPARC_O0, SPARC_O0 + 1);
}

/* Computation. */

static void lower_or(const struct lowering *s)
{
    if (s->rs1 == NO_SLOT || (s->rs2 == NO_SLOT && s->immediate == 0)) /* mov */
        emit_sum(s, s->rd);
    else if (s->rs2 == NO_SLOT)
        emit_operation(s->out, EFFECT_OR, s->rd, s->rs1, NO_SLOT, s->immediate);
    else
        emit_clobber(s->out, s->rd);
}

/* A large negative constant is `sethi %hix(n), r; xor r, %lox(n), r`. As sethi leaves the low ten
 * bits clear, that is a subtraction from the immediate. */
static void lower_xor(const struct lowering *s)
{
    if (s->immediate < 0 && s->immediate >= -1024)
        emit_operation(s->out, EFFECT_SUBTRACT, s->rd, NO_SLOT, s->rs1, s->immediate);
    else
        emit_clobber(s->out, s->rd);
}

/* Of the VIS instructions: edge, array, alignaddr, comparisons, and moves from the floats. */
static bool vis_writes_rd(unsigned function)
{
    return function < 0x30 || function == 0x3f || (function >= 0x110 && function <= 0x116) ||
           (function >= 0x120 && function < 0x130);
}

static void lower_arithmetic(const struct lowering *s)
{
    static const char results[] = "dddddddddddddddd"  /* add to sdiv */
                                  "ddddddddd.ddd.dd"  /* the same, setting flags */
                                  "ddddddddddd-dddd"  /* tagged, shifts, rd, flushw, movcc */
                                  "---------------."; /* wr, floats, flow, windows */
    unsigned operation = bit_field(s->word, 24, 19);
    bool is_immediate = s->rs2 == NO_SLOT;
    /* clang-format off */
    switch (operation) {
    case 0x00: case 0x10: emit_sum(s, s->rd); break; /* add, addcc */
    case 0x04: case 0x14: /* sub, subcc */
        if (s->rd == NO_SLOT && !is_immediate && (s->rs1 == SPARC_SP || s->rs2 == SPARC_SP))
            emit_operation(s->out, EFFECT_COMPARE, NO_SLOT, s->rs1, s->rs2, 0);
        emit_operation(s->out, is_immediate ? EFFECT_ADD : EFFECT_SUBTRACT, s->rd, s->rs1, s->rs2,
                       -s->immediate);
        break;
    case 0x01: case 0x05: /* and, andn */
        if (is_immediate)
            emit_operation(s->out, EFFECT_AND, s->rd, s->rs1, NO_SLOT,
                           operation == 0x01 ? s->immediate : ~s->immediate);
        else
            emit_clobber(s->out, s->rd);
        break;
    case OP_OR: lower_or(s); break;
    case 0x03: lower_xor(s); break;
    case OP_SLL:
        if (is_immediate)
            emit_operation(s->out, EFFECT_SHIFT, s->rd, s->rs1, NO_SLOT,
                           s->word & (bit_field(s->word, 12, 12) ? 63 : 31));
        else
            emit_clobber(s->out, s->rd);
        break;
    case 0x36: clobber_result(s, vis_writes_rd(bit_field(s->word, 13, 5)) ? 'd' : '-'); break;
    case OP_JMPL: lower_register_jump(s); break;
    case OP_RETURN: lower_return(s); break;
    case 0x3a: lower_trap(s); break;
    case OP_SAVE: lower_save(s); break;
    case OP_RESTORE: lower_restore(s); break;
    case 0x3e: s->out->flow = FLOW_TRAP_RETURN; break; /* done, retry */
    default: clobber_result(s, results[operation]);
    }
    /* clang-format on */
}

static void emit_access(const struct lowering *s, enum effect_kind kind, uint8_t slot, uint8_t size)
{
    emit(s->out, (struct effect){(uint8_t)kind, slot, s->rs1, s->rs2, size, s->immediate});
}

static void lower_memory(const struct lowering *s)
{
    static const char results[] = "dddD----dddd.d-d"  /* integers */
                                  "dddD----dddd.d-d"  /* in another address space */
                                  "--------.....-.."  /* floats, prefetch */
                                  "-.---.--....d-d."; /* in another address space, cas */
    unsigned operation = bit_field(s->word, 24, 19);
    /* clang-format off */
    switch (operation) {
    case 0x0b: emit_access(s, EFFECT_LOAD, s->rd, WORD); break;  /* ldx */
    case 0x0e: emit_access(s, EFFECT_STORE, s->rd, WORD); break; /* stx */
    case 0x05: emit_access(s, EFFECT_STORE, NO_SLOT, 1); break;  /* stb */
    case 0x06: emit_access(s, EFFECT_STORE, NO_SLOT, 2); break;  /* sth */
    case 0x04: case 0x24: emit_access(s, EFFECT_STORE, NO_SLOT, 4); break; /* st */
    case 0x07: case 0x27: emit_access(s, EFFECT_STORE, NO_SLOT, 8); break; /* std */
    case 0x00: case 0x01: case 0x02: case 0x03: case 0x08: case 0x09: case 0x0a: /* narrower loads */
    case 0x20: case 0x23:                                                        /* ldf, lddf */
        emit_access(s, EFFECT_LOAD, NO_SLOT, 1);
        /* fall through */
    default: clobber_result(s, results[operation]);
    }
    /* clang-format on */
}

/* Most instructions with two source registers leave the bits between those at zero. */
static bool sets_reserved_bits(uint32_t word)
{
    unsigned format = word >> 30, operation = bit_field(word, 24, 19);
    bool reserves = format == FORMAT_MEMORY ? !(operation & ALTERNATE_SPACE)
                                            : format == FORMAT_ARITHMETIC &&
                                                  (operation < OP_SLL || operation == OP_JMPL ||
                                                   operation == OP_RETURN || operation == OP_SAVE ||
                                                   operation == OP_RESTORE);
    return reserves && !bit_field(word, 13, 13) && bit_field(word, 12, 5);
}

static void decode(const struct arch *arch, struct span code, uint8_t isa, uint8_t state,
                   struct instruction *instruction)
{
    (void)isa, (void)state;
    static void (*const formats[])(const struct lowering *) = {
        [FORMAT_BRANCH] = lower_branch_format,
        [FORMAT_CALL] = lower_call,
        [FORMAT_ARITHMETIC] = lower_arithmetic,
        [FORMAT_MEMORY] = lower_memory,
    };
    struct cursor cursor = cursor_over(code.bytes, code.size, arch->big_endian);
    uint32_t word = cursor_u32(&cursor); /* if cut short it is 0, which is illtrap */
    uint32_t in_slot = cursor_u32(&cursor), after_slot = cursor_u32(&cursor);
    bool has_immediate = bit_field(word, 13, 13);
    const struct lowering s = {.out = instruction,
                               .address = code.address,
                               .word = word,
                               .following = {in_slot, after_slot},
                               .rd = slot_at(word, 25),
                               .rs1 = slot_at(word, 14),
                               .rs2 = has_immediate ? NO_SLOT : slot_at(word, 0),
                               .immediate = has_immediate ? sign_extend(word, 13) : 0};
    if (sets_reserved_bits(word))
        instruction->flow = FLOW_STOP;
    else
        formats[word >> 30](&s);
}

const struct decoder sparc_decoder = {
    .decode = decode, .alignment = 4, .call_sizes = 1 << 8, .frame_pointers = SLOT_BIT(SPARC_FP)};
