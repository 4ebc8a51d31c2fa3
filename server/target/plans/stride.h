/* One thread's way through a step: a single instruction at a time, or a run to some marks. It sees
 * to all that comes between: other threads and frames at the marks, handlers, and leaps.
 *
 * The caller holds the lock of a live target, which is halted. A function that takes an error may
 * wait, and may leave walks, which the caller clears before the target runs. */
#ifndef SERVER_TARGET_PLANS_STRIDE_H
#define SERVER_TARGET_PLANS_STRIDE_H

#include "server/target/plans/leaps.h"
#include "server/target/plans/outlook.h"
#include "unwind/walk.h"

/* A frame is known by its caller's stack pointer. 0 is one that is not known, which fits any. */
typedef uint64_t frame_id;

/* An instruction that the thread has stood at. */
struct footing {
    uint64_t pc, next, target;
    enum flow flow;
};

/* Its owner fills in the first three, and zeroes the rest. */
struct stride {
    struct target *target;
    int64_t thread;
    struct leaps *leaps;

    struct point marks[EXIT_LIMIT];
    size_t mark_count;
    frame_id frame; /* that is to reach one */
    bool watches_leaps;
    bool is_creeping; /* towards a mark that is not set yet */
    unsigned crept;
    struct footing last; /* that was run alone */
    bool is_diverted;    /* a handler came first, and the mark is where that returns */
    bool has_leapt;      /* the mark is in the frame that has caught an exception */
    struct {
        unsigned budget; /* 0 unless the thread is being followed through one */
        uint64_t sp;
        struct footing last;
    } leap;
};

enum arrival {
    ARRIVAL_NONE,        /* the stride goes on */
    ARRIVAL_MARK,        /* in the right frame */
    ARRIVAL_INSTRUCTION, /* `last` has been run, unless the thread still stands there */
    ARRIVAL_LEAP,        /* in the marks' frame or a caller's, with no return */
};

bool stride_take(struct stride *stride, const struct event *event, enum arrival *arrival,
                 struct error *error);

/* The thread's stack as far as `count` frames, and at least one. NULL on failure. It is borrowed
 * until the next of these calls. */
const struct walk *stride_look(struct stride *stride, size_t count, struct error *error);
bool stride_identify(struct stride *stride, size_t index, frame_id *id, struct error *error);
/* Fills in an outlook that has its `region_of` and `context`. */
bool stride_survey(struct stride *stride, struct outlook *outlook, struct error *error);
/* A call that never returns may be followed by a constant, which a breakpoint would change. */
bool stride_check_return(struct stride *stride, const struct frame *caller, bool *is_code,
                         struct error *error);

/* These begin the next stride. */

bool stride_by_instruction(struct stride *stride, const struct outlook *outlook,
                           struct error *error);
/* To the exits, or by an instruction if the stub has too few breakpoints. */
bool stride_to_exits(struct stride *stride, const struct outlook *outlook, frame_id frame,
                     struct error *error);
/* Until the frame goes on at `point`, however long its callees take. That is NULL if it cannot. */
bool stride_until_return(struct stride *stride, const struct point *point, frame_id frame,
                         struct error *error);

#endif
