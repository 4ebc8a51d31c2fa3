/* A place where the stack was entered by a signal or an exception rather than by a call. */
#ifndef UNWIND_BOUNDARY_H
#define UNWIND_BOUNDARY_H

#include "unwind/frame.h"
#include "unwind/registers.h"

struct boundary {
    enum frame_kind kind;
    /* The frame at hand is a handler, and the boundary comes after it. Otherwise that frame is the
     * boundary itself: a trampoline, or a return address that is no address. */
    bool follows_frame;
    /* Set by the asker: no caller was found, so even an ordinary function may be a handler. */
    bool is_last_resort;
    struct cause cause;

    bool crossed;
    uint8_t basis; /* enum basis: what `interrupted` rests on */
    bool by_call;  /* so the pc beyond is a return address, where it is otherwise exact */
    struct registers interrupted; /* if crossed */
    struct ending end;            /* if not */
};

/* How far the stack bears out an interrupted frame. */
struct backing {
    unsigned callers;   /* in a row, that the judge confirms */
    bool is_complete;   /* they lead to a true end, or there are as many as were asked for */
    bool is_in_handler; /* the last of them returns from an exception */
};

struct backing boundary_find_backing(struct attempt *attempt, const struct position *interrupted,
                                     unsigned limit);

#endif
