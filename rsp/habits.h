/* The parts of RAM that the last stops have read. A kernel's page tables, tasks and stacks each
 * lead to the next, at a round trip a step; but a sampler meets the same ones at most stops. */
#ifndef RSP_HABITS_H
#define RSP_HABITS_H

#include "rsp/state.h"

enum { RSP_HABIT_LIMIT = 96 };

/* Zero keeps none, until rsp_anticipate_physical() is first called. */
struct rsp_habits {
    unsigned stop;
    size_t count;
    struct rsp_habit {
        uint64_t start, end; /* within one page */
        unsigned stop;       /* that last used it */
    } items[RSP_HABIT_LIMIT];
};

void rsp_habits_note(struct rsp_habits *habits, uint64_t address, size_t size);

#endif
