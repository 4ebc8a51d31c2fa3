/* The middle of a stack that has overflowed. Its frames are counted and not kept, so a stack of any
 * depth takes the same memory. */
#ifndef SERVER_STACKS_OMISSION_H
#define SERVER_STACKS_OMISSION_H

#include "server/base/error.h"
#include "unwind/array.h"
#include "unwind/frame.h"

struct thread_walk;
struct walks;

/* Frames that have the same names. It holds references to their modules. */
struct omitted_frames {
    struct frame callee, frame;
    size_t count;
};

/* Zero is none. */
struct omission {
    size_t at;          /* the index of the frame that comes after it */
    size_t count;       /* of its frames */
    size_t period;      /* if it only repeats so many frames before it; otherwise 0 */
    struct array kinds; /* of struct omitted_frames */
    size_t last;        /* the kind of its outermost frame */
};

/* Takes a long walk to its end, and keeps only the frames at its two ends. */
bool omission_walk_on(struct walks *walks, struct thread_walk *thread, struct error *error);

void omission_free(struct omission *omission);

#endif
