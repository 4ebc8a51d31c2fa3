/* The registers of one frame. Each is known, unknown, or deferred: we know where it is, and fetch
 * it only if someone asks. */
#ifndef UNWIND_REGISTERS_H
#define UNWIND_REGISTERS_H

#include "unwind/attempt.h"
#include "unwind/frame.h"

/* A slot's bit is in at most one mask, which says what its value means. */
struct registers {
    uint64_t known;     /* the register's own value */
    uint64_t in_memory; /* the address where it was saved */
    uint64_t in_thread; /* the slot of the stopped thread that still holds it */
    uint64_t values[SLOT_LIMIT];
};

/* What a return address is for, if no call left it. */
enum planted {
    PLANTED_NOTHING,
    PLANTED_ORIGIN, /* a thread's first function returns there, so nothing lies beyond */
    PLANTED_EXIT,   /* a kernel's way back to the code that it was entered from */
    PLANTED_HOOK,   /* a tracer's routine, in place of the true address */
};

/* A frame, with all that is needed to go on from it. */
struct position {
    struct frame frame;
    uint8_t planted;
    bool is_beyond_gap; /* frames may have been skipped on the way here */
    struct registers registers;
};

/* Those of the stopped thread itself. */
void registers_of_thread(struct registers *registers, const struct arch *arch);

/* As registers_get(), for one that is not known. */
bool registers_fetch(struct attempt *attempt, const struct registers *registers, uint8_t slot,
                     uint64_t *value);

/* False if it is unknown or cannot be read; the attempt then tells which. */
static inline bool registers_get(struct attempt *attempt, const struct registers *registers,
                                 uint8_t slot, uint64_t *value)
{
    if (!(registers->known & slot_bit_if_any(slot)))
        return registers_fetch(attempt, registers, slot, value);
    /* A value that was given to us may be sign-extended. */
    *value = low_bytes(registers->values[slot], arch_register_size(attempt->arch, slot));
    return true;
}

/* Makes all but `slots`, a mask, unknown. */
static inline void registers_keep(struct registers *registers, uint64_t slots)
{
    registers->known &= slots;
    registers->in_memory &= slots;
    registers->in_thread &= slots;
}

static inline void registers_set(struct registers *registers, uint8_t slot, uint64_t value)
{
    registers_keep(registers, ~SLOT_BIT(slot));
    registers->known |= SLOT_BIT(slot);
    registers->values[slot] = value;
}

static inline void registers_set_saved(struct registers *registers, uint8_t slot, uint64_t address)
{
    registers_keep(registers, ~SLOT_BIT(slot));
    registers->in_memory |= SLOT_BIT(slot);
    registers->values[slot] = address;
}

/* Copies one register, deferred or not. */
void registers_copy(struct registers *to, uint8_t to_slot, const struct registers *from,
                    uint8_t from_slot);

#endif
