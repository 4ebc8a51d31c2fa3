/* What passes from collecting stacks to naming them. */
#ifndef SERVER_TARGET_STACKS_H
#define SERVER_TARGET_STACKS_H

#include "server/target/target.h"
#include "unwind/registers.h"

struct thread_stack {
    int64_t id;
    char *name; /* may be NULL */
    bool unstable;
    struct frame *frames; /* each holds a reference to its module */
    size_t count;
    struct cause *causes;
    struct registers *registers; /* for each frame, if they were asked for; else NULL */
    struct ending end;           /* why there are no more than these */
};

struct stacks {
    const struct arch *arch;
    struct stop stop;
    size_t start, max_frames;
    bool shows_registers, omits_sp;
    struct thread_stack *threads; /* the one that caused the stop first */
    size_t count;
    json_t *warnings;
    json_t *source_map; /* {from: to}; may be NULL */
};

#endif
