/* An instruction, lowered to the few things that matter for finding a frame. Each processor has a
 * decoder that makes these, and one analyser reads them.
 *
 * A decoder must be exact about flow, and about whatever can build, use or release a frame: moves,
 * constants, additions, and loads and stores of tracked registers. For everything else it is enough
 * to name the tracked registers that are written, in `clobbers`. Flags do not count. Signing and
 * authenticating a return address do not change it. */
#ifndef UNWIND_ANALYSIS_INSTRUCTION_H
#define UNWIND_ANALYSIS_INSTRUCTION_H

#include "unwind/arch.h"
#include "unwind/cursor.h"

enum {
    EFFECT_LIMIT = 48,
    SCRATCH_SLOT = SLOT_LIMIT - 1, /* for a value between two effects of one instruction */
    LOOKAHEAD = 20,                /* bytes that a decoder is shown, if the code goes on so far */
};

/* `a` and `b` are slots, and NO_SLOT reads as 0. A decoder turns the pc into a constant. */
enum effect_kind {
    EFFECT_ADD,      /* slot = a + b + constant: also a move, or a constant alone */
    EFFECT_SUBTRACT, /* slot = a - b + constant */
    EFFECT_AND,      /* slot = a & constant */
    EFFECT_OR,       /* slot = a | constant */
    EFFECT_SHIFT,    /* slot = a << constant */
    EFFECT_MULTIPLY, /* slot = a * b */
    EFFECT_LOAD,     /* slot = the `size` bytes at a + b + constant; a literal has no registers */
    EFFECT_STORE,    /* those bytes = slot; NO_SLOT is any other value */
    EFFECT_COMPARE,  /* a with b; needed only where one is SP, as in a loop that probes the stack */
};

struct effect {
    uint8_t kind;
    uint8_t slot, a, b;
    uint8_t size;
    int64_t constant;
};

/* Memory that is touched with no effect to say so, at a + (b << shift) + constant. It serves only
 * to tell the address of a fault, so a decoder need not give all. */
struct memory_operand {
    bool stores;
    uint8_t a, b, shift;
    enum { INDEX_WHOLE, INDEX_UNSIGNED_32, INDEX_SIGNED_32 } index;
    uint8_t size;
    uint8_t effects_before;
    int64_t constant;
};

/* For EFFECT_AND, EFFECT_OR and EFFECT_SHIFT. */
static inline uint64_t bitwise(uint8_t kind, uint64_t a, uint64_t b)
{
    return kind == EFFECT_AND ? a & b : kind == EFFECT_OR ? a | b : a << (b & 63);
}

/* The second operand is b, shifted, plus the constant. */
enum detail_operation {
    DETAIL_NONE,
    DETAIL_ADD, /* slot = a + operand, and so on */
    DETAIL_SUBTRACT,
    DETAIL_AND,
    DETAIL_AND_NOT,
    DETAIL_OR,
    DETAIL_XOR,
    DETAIL_LOAD, /* slot = the `size` bytes at a + operand */
    DETAIL_LOAD_SIGNED,
    DETAIL_BRANCH_ON_FLAGS, /* the constant is one of the decoder's `conditions` */
    DETAIL_BRANCH_IF_EQUAL, /* a to b */
    DETAIL_BRANCH_IF_LESS,
    DETAIL_BRANCH_IF_BELOW,
};

enum shift { SHIFT_LEFT, SHIFT_RIGHT, SHIFT_RIGHT_SIGNED };

/* What the effects leave out, for those who run code on concrete values: the flags, the test of a
 * branch, and a result that is only named in `clobbers`. It sees the registers as they are before
 * the effects. A decoder need not give any. */
struct detail {
    uint8_t operation;
    uint8_t slot, a, b;
    uint8_t shift, shift_count;
    uint8_t size;
    bool sets_flags; /* with no operation, to what is not known */
    bool is_negated; /* a branch is taken if its test fails */
    int64_t constant;
};

/* For the flows without a `target`, an effect puts the destination in the pc's slot, if it can. */
enum flow {
    FLOW_NEXT,
    FLOW_JUMP,          /* to `target` */
    FLOW_CALL,          /* to `target` */
    FLOW_CALL_INDIRECT, /* a system call is FLOW_NEXT, with clobbers */
    FLOW_RETURN,
    FLOW_TAIL_CALL,   /* an indirect jump of a form that only leaves a function */
    FLOW_SWITCH,      /* one that only stays inside; `target`, unless 0, is one of its cases */
    FLOW_INDIRECT,    /* one that may be any of these */
    FLOW_TRAP_RETURN, /* from an exception handler */
    FLOW_STOP,        /* an unconditional trap, or no valid instruction */
};

struct instruction {
    uint8_t size; /* never 0 */
    uint8_t flow;
    /* The effects and the flow happen only on some condition. A branch that always has effects,
     * such as one that counts, puts those in `clobbers`. */
    bool conditional;
    uint8_t condition; /* for the decoder's `conditions`, or NO_CONDITION */
    enum { DELAY_NONE, DELAY_ALWAYS, DELAY_IF_TAKEN } delay; /* the next one runs before the flow */
    bool waits;      /* a FLOW_STOP that on a bare machine goes on after an interrupt */
    bool is_padding; /* a no-op of the kind that aligns code */
    uint8_t link;    /* where a call leaves its return address, with no effect saying so; NO_SLOT
                        if it pushes it. The analyser knows what else a call destroys */
    uint8_t target_isa;
    uint8_t next_state; /* what the next instruction in line is decoded with, such as an IT block */
    uint64_t target;
    uint64_t clobbers; /* SLOT_BIT of each register that is unknown after the effects */
    struct detail detail;
    uint8_t effect_count, operand_count;
    struct memory_operand operands[2];
    struct effect effects[EFFECT_LIMIT]; /* they happen in order, each seeing those before it */
};

enum { NO_CONDITION = UINT8_MAX };

/* For processors on which any instruction can be conditional. `status` is the value in `slot`. */
struct conditions {
    uint8_t slot;
    uint8_t (*state)(uint64_t status); /* what the instruction at a stop is decoded with */
    bool (*holds)(uint8_t condition, uint64_t status);
};

struct decoder {
    /* `code` holds at least one byte, at its address in the target. `isa` is as
     * arch_isa_in_file() gives it. `state` is 0 at a jump's target. The instruction comes as
     * instruction_decode() prepares it. What is cut short or is no instruction gets FLOW_STOP, and
     * a size by which to skip it. */
    void (*decode)(const struct arch *arch, struct span code, uint8_t isa, uint8_t state,
                   struct instruction *instruction);
    uint8_t alignment;       /* of instructions, in bytes */
    uint16_t call_sizes;     /* bit N is set if a call can take N bytes, its delay slot included */
    bool callee_may_pop;     /* a return may take arguments off the stack */
    uint64_t frame_pointers; /* SLOT_BIT of the registers that compilers use as one */
    uint64_t compressed_frame_pointers; /* and of those that they use only in instruction set 1 */
    /* Of those that no instruction changes, and whose values frames may be measured in. */
    uint64_t fixed_registers;
    const struct conditions *conditions; /* may be NULL */
};

/* Starts from a FLOW_NEXT of the least size with no effects, `link` as the processor has it and
 * `target_isa` as `isa`, and lets the processor's decoder fill in the rest. */
void instruction_decode(const struct arch *arch, struct span code, uint8_t isa, uint8_t state,
                        struct instruction *instruction);

/* SLOT_BIT of each register that its effects or clobbers change. */
uint64_t instruction_writes(const struct instruction *instruction);

/* For decoders. An effect that would write NO_SLOT, a register that is not tracked, is dropped;
 * such a load becomes an operand. */

static inline void emit_operand(struct instruction *instruction, struct memory_operand operand)
{
    operand.effects_before = instruction->effect_count;
    if (instruction->operand_count < sizeof instruction->operands / sizeof operand)
        instruction->operands[instruction->operand_count++] = operand;
}

static inline void emit(struct instruction *instruction, struct effect effect)
{
    bool writes = effect.kind != EFFECT_STORE && effect.kind != EFFECT_COMPARE;
    if (instruction->effect_count < EFFECT_LIMIT && !(writes && effect.slot == NO_SLOT))
        instruction->effects[instruction->effect_count++] = effect;
    else if (effect.kind == EFFECT_LOAD)
        emit_operand(instruction, (struct memory_operand){.a = effect.a,
                                                          .b = effect.b,
                                                          .size = effect.size,
                                                          .constant = effect.constant});
}

static inline void emit_operation(struct instruction *instruction, enum effect_kind kind,
                                  uint8_t slot, uint8_t a, uint8_t b, int64_t constant)
{
    emit(instruction, (struct effect){(uint8_t)kind, slot, a, b, 0, constant});
}

static inline void emit_add(struct instruction *instruction, uint8_t slot, uint8_t a,
                            int64_t constant)
{
    emit_operation(instruction, EFFECT_ADD, slot, a, NO_SLOT, constant);
}

static inline void emit_constant(struct instruction *instruction, uint8_t slot, int64_t constant)
{
    emit_add(instruction, slot, NO_SLOT, constant);
}

static inline void emit_load(struct instruction *instruction, uint8_t slot, uint8_t base,
                             int64_t offset, uint8_t size)
{
    emit(instruction, (struct effect){EFFECT_LOAD, slot, base, NO_SLOT, size, offset});
}

static inline void emit_store(struct instruction *instruction, uint8_t slot, uint8_t base,
                              int64_t offset, uint8_t size)
{
    emit(instruction, (struct effect){EFFECT_STORE, slot, base, NO_SLOT, size, offset});
}

static inline void emit_clobber(struct instruction *instruction, uint8_t slot)
{
    instruction->clobbers |= slot_bit_if_any(slot);
}

/* It keeps the flags and the shift, which are told apart. */
static inline void emit_detail(struct instruction *instruction, enum detail_operation operation,
                               uint8_t slot, uint8_t a, uint8_t b, int64_t constant)
{
    struct detail *detail = &instruction->detail;
    detail->operation = (uint8_t)operation;
    detail->slot = slot;
    detail->a = a;
    detail->b = b;
    detail->constant = constant;
}

static inline void emit_stop_if(struct instruction *instruction, bool condition)
{
    if (condition)
        instruction->flow = FLOW_STOP;
}

/* Bits `high` down to `low` of an encoding. */
static inline uint32_t bit_field(uint32_t word, unsigned high, unsigned low)
{
    return word >> low & (UINT32_MAX >> (31 - high + low));
}

static inline bool bit_at(uint32_t word, unsigned index)
{
    return word >> index & 1;
}

/* A five-bit register field, on processors whose register 0 reads as zero and ignores writes. */
static inline uint8_t slot_at(uint32_t word, unsigned low)
{
    uint8_t number = (uint8_t)bit_field(word, low + 4, low);
    return number ? number : NO_SLOT;
}

#endif
