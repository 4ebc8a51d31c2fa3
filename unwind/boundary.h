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
    struct cause cause;

    bool crossed;
    bool guess;
    bool by_call; /* so the pc beyond is a return address, where it is otherwise exact */
    struct registers interrupted; /* if crossed */
    struct ending end;            /* if not */
};

#endif
