/* Registers and stack as expressions over what the registers held at the origin of a path. */
#ifndef UNWIND_ANALYSIS_MACHINE_H
#define UNWIND_ANALYSIS_MACHINE_H

#include "unwind/analysis/code.h"
#include "unwind/registers.h"

/* A base below SLOT_LIMIT is that register's value at the origin. */
enum {
    BASE_UNKNOWN = SLOT_LIMIT,
    BASE_CONSTANT,
    BASE_NEW_STACK, /* SP after it was realigned or moved by an unknown amount; offsets[0] counts */
    BASE_RETURN,    /* the return address of a routine that is being run inline */
};

/* base + addend, [base + offsets[0]] + addend, or [[base + offsets[0]] + offsets[1]] + addend, with
 * memory as it was at the origin. What is not used is zero. */
struct value {
    uint8_t base, depth;
    int32_t offsets[2];
    int32_t addend;
};

struct store {
    struct value address, value;
    uint8_t size;
    bool reloaded;       /* the register that it saved has been restored from it */
    uint8_t reloaded_to; /* that register, or the one that took its place */
};

enum { STORE_LIMIT = 96, PROBE_LOOP_SIZE = 32 };

struct machine {
    struct code *code;
    const struct registers *live; /* the registers at the origin, or NULL */
    struct value registers[SLOT_LIMIT];
    struct store stores[STORE_LIMIT]; /* on the stack, oldest first */
    size_t store_count;
    bool mislaid_link; /* it was stored where we cannot tell */
    int32_t new_stacks;
    uint64_t address;   /* of the instruction at hand */
    uint64_t probed_at; /* of the last change of SP, if that grew the stack by pages; else 0 */
};

void machine_init(struct machine *machine, struct code *code);
void machine_apply(struct machine *machine, const struct instruction *instruction);
void machine_apply_operation(struct machine *machine, const struct operation *operation);
void machine_apply_effect(struct machine *machine, const struct effect *effect);
/* For the way out of a short loop that begins at `head`. */
void machine_leave_loop(struct machine *machine, uint64_t head);
/* A prologue may save through SP what the epilogue restores through the frame pointer. If the link
 * was saved so and `destination` is its slot, that tells how the two relate: the registers then get
 * the values that were saved, and it gives true. */
bool machine_join_aliases(struct machine *machine, struct value destination);
/* Makes `slots`, a mask, unknown. */
void machine_forget(struct machine *machine, uint64_t slots);

static inline const struct arch *machine_arch(const struct machine *machine)
{
    return machine->code->attempt->arch;
}

static inline struct value value_of_register(uint8_t slot)
{
    return (struct value){.base = slot};
}

/* Whether they differ at most by their addends. */
static inline bool value_is_akin(struct value one, struct value other)
{
    return one.base == other.base && one.base != BASE_UNKNOWN && one.depth == other.depth &&
           one.offsets[0] == other.offsets[0] && one.offsets[1] == other.offsets[1];
}

static inline bool value_equal(struct value one, struct value other)
{
    return value_is_akin(one, other) && one.addend == other.addend;
}

#endif
