/* Exception handlers on processors that leave most saving to the handler's own code. Each system
 * has a frame of its own, so its layout is read from that code: from the vectors to the handler's
 * frame, and from there to the return from the exception. Each route proposes the interrupted
 * registers, and the proposal that holds up best is taken. */
#ifndef ARCH_HANDLER_H
#define ARCH_HANDLER_H

#include "unwind/judge.h"

struct instruction;
struct recovery;
struct state;

enum { VECTOR_LIMIT = 256 };

struct vector {
    struct code_address at;
    unsigned number; /* as the model likes */
};

struct proposal {
    struct boundary boundary;
    int likeness; /* tells vectors apart that lead to the same code; the highest counts */
};

/* Slots that are not `general` stand for system registers, and may lie beyond those of a frame. */
struct trap_model {
    uint64_t general; /* a mask of slots, with SP and without the pc */
    /* Where the frame's exception may have come in. None if the core cannot be in a handler. */
    size_t (*list_vectors)(struct attempt *attempt, const struct position *handler,
                           struct vector vectors[VECTOR_LIMIT]);
    /* Optional: sets what is known at the vector, or at the frame if that is NULL. */
    void (*begin)(const struct position *handler, const struct vector *vector, struct state *state);
    /* Optional: adds what a 32-bit instruction does to the system registers. */
    void (*amend)(const struct state *state, uint32_t word, uint8_t isa,
                  struct instruction *instruction);
    /* Optional: a system register's value in the handler's frame. */
    bool (*read_system)(struct attempt *attempt, const struct position *handler, uint8_t slot,
                        uint64_t *value);
    /* The proposal comes with the general registers as they are at the vector, or after the return.
     * This gives the cause, and crosses the boundary if the pc is found. It may lower the basis.
     * False if the processor cannot have left such a state. */
    bool (*propose)(struct recovery *recovery, struct proposal *proposal);
};

/* An arch's find_trap. */
bool handler_find_trap(const struct trap_model *model, struct attempt *attempt,
                       const struct position *position, struct boundary *boundary);

/* Whether no boundary lies between the frame and the core's own value of a preserved slot. */
static inline bool is_still_live(const struct registers *registers, uint8_t slot)
{
    return registers->in_thread & SLOT_BIT(slot);
}

static inline void lower_basis(struct boundary *boundary, enum basis basis)
{
    boundary->basis = basis < boundary->basis ? (uint8_t)basis : boundary->basis;
}

/* A word-sized register of the stub, by any of these `names`. */
static inline bool read_word_register(struct attempt *attempt, const char *names, uint64_t *value)
{
    return attempt_read_register(attempt, names, attempt->arch->word_size, value);
}

#endif
