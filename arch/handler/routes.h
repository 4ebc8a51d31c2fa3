/* The routes through entry code: from a vector to a frame, and from a frame to the return from the
 * exception. Unlike compiled code, it may reach one instruction on several stacks, so there is a
 * route for each value of SP. Nothing here tells which of them was taken. */
#ifndef ARCH_HANDLER_ROUTES_H
#define ARCH_HANDLER_ROUTES_H

#include "arch/handler.h"
#include "arch/handler/state.h"

struct route {
    struct state state;
    struct code_address at; /* of the next instruction */
    uint8_t decoder_state;
    uint8_t decision; /* for a run of conditional instructions */
    unsigned calls;   /* that it has passed, each of which may never return */
    bool has_strayed; /* from a call into the next function */
    bool was_called;  /* it has come into the frame's function by a call */
};

struct routes;

/* NULL when out of memory. Free it with free(). */
struct routes *routes_new(const struct trap_model *model, struct attempt *attempt,
                          const struct position *handler);

/* Each gives the number of routes that it found, and ends the life of the earlier ones. */
size_t routes_from_vector(struct routes *routes, const struct vector *vector);
/* `is_function` is set if the code leaves by an ordinary return instead. */
size_t routes_to_trap_return(struct routes *routes, bool *is_function);

/* Those that change stacks least come first. */
const struct route *routes_at(const struct routes *routes, size_t index);

#endif
