/* Registers and memory along a route through entry code, as expressions over what they held at its
 * origin. Compilers keep to the stack, but this code also goes through variables and system
 * registers, so nothing is given up for its form. Nothing is read here, as handlers read devices.
 */
#ifndef ARCH_HANDLER_STATE_H
#define ARCH_HANDLER_STATE_H

#include "unwind/analysis/code.h"

enum { TERM_LIMIT = 1536, CELL_LIMIT = 1024 };

/* Indexes of terms. Each slot's value at the origin has one, from TERM_OF_SLOTS on. */
enum { TERM_ZERO, TERM_LOST, TERM_OF_SLOTS, TERM_FIRST_FREE = TERM_OF_SLOTS + SLOT_LIMIT };

struct sum {
    uint32_t term;
    uint64_t addend;
};

/* The kind of a term is that of the effect that made it, or this. */
enum { KIND_OPAQUE = 0xff };

struct term {
    uint8_t kind, size;
    struct sum a, b; /* a load has only the first */
    uint32_t cells;  /* of a load: the route's newest cell at the time */
    uint32_t hash;   /* equal for terms that two routes have made in the same way */
};

/* What a route has stored or loaded. Routes share their past; cell 0 ends each list. */
struct cell {
    struct sum address, value;
    uint32_t previous;
    uint8_t size;
    bool is_stored;
};

/* What the routes from one origin share. Once it is full, new values are lost. */
struct ledger {
    struct code code;
    uint32_t term_count, cell_count;
    struct term terms[TERM_LIMIT];
    struct cell cells[CELL_LIMIT];
};

/* It may be copied, to follow both ways of a branch. */
struct state {
    struct ledger *ledger;
    uint64_t address; /* of the instruction at hand */
    struct sum registers[SLOT_LIMIT];
    uint32_t cells;
    unsigned stack_changes; /* how often SP has moved by other than a constant */
};

/* Empties the ledger, whose `code` is set. */
void state_init(struct state *state, struct ledger *ledger);
void state_apply(struct state *state, const struct instruction *instruction);
void state_apply_effect(struct state *state, const struct effect *effect);
/* `slots` is a mask. */
void state_forget(struct state *state, uint64_t slots);
/* Equal on two routes that have given the register the same value. */
uint32_t state_hash(const struct state *state, uint8_t slot);

static inline const struct arch *state_arch(const struct state *state)
{
    return state->ledger->code.attempt->arch;
}

static inline struct sum sum_of_origin(uint8_t slot)
{
    return (struct sum){TERM_OF_SLOTS + (uint32_t)slot, 0};
}

static inline struct sum sum_of_number(uint64_t number)
{
    return (struct sum){TERM_ZERO, number};
}

static inline bool state_number(const struct state *state, uint8_t slot, uint64_t *number)
{
    *number = state->registers[slot].addend;
    return state->registers[slot].term == TERM_ZERO;
}

static inline bool state_is_of_kind(const struct state *state, struct sum sum, uint8_t kind)
{
    return sum.term >= TERM_FIRST_FREE && state->ledger->terms[sum.term].kind == kind;
}

static inline bool state_has_lost(const struct state *state, uint8_t slot)
{
    struct sum value = state->registers[slot];
    return value.term == TERM_LOST || state_is_of_kind(state, value, KIND_OPAQUE);
}

static inline bool cell_overlaps(const struct cell *cell, struct sum address, size_t size)
{
    return cell->address.term == address.term &&
           (address.addend - cell->address.addend < cell->size ||
            cell->address.addend - address.addend < size);
}

#endif
