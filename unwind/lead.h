/* What the files say of a frame's pc, and how far that is to be believed. */
#ifndef UNWIND_LEAD_H
#define UNWIND_LEAD_H

#include "unwind/judge.h"

struct lead {
    bool is_trampoline, is_new_thread, has_row;
    uint8_t method, doubt;
    uint8_t role, runtime; /* as runtime_role_of() gives them */
    struct row row;        /* only for reading */
};

/* Gives `room`, or what the cache holds. */
const struct lead *lead_find(struct attempt *attempt, const struct frame *frame, struct lead *room);

/* Puts the row to the judge, and asks the code as well where the table is in doubt. */
struct ruling lead_follow(struct attempt *attempt, const struct position *callee,
                          const struct lead *lead, struct position *caller);

/* Rows that a person wrote for unusual code say more than analysis can. */
bool lead_is_ordinary(const struct arch *arch, const struct lead *lead);

#endif
