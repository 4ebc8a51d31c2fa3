/* The places where Go's runtime leaves what its tables describe: it begins stacks, moves between a
 * goroutine's and its thread's, and makes a signal look like a call. */
#ifndef UNWIND_GO_H
#define UNWIND_GO_H

#include "unwind/judge.h"

enum go_role {
    GO_NONE,
    GO_ROOT,     /* nothing lies beyond it */
    GO_INJECTED, /* a signal's handler has made the interrupted code call it */
    GO_SWITCH,   /* it has left its frame on the goroutine's stack */
    GO_GROWTH,   /* it has left its caller there, whose stack was too short */
};

/* It goes by the symbol, and so only in a module that may be Go's. */
enum go_role go_role_of(struct attempt *attempt, const struct frame *frame);

/* `row` is the table's, and `role` not GO_NONE. Only the caller of GO_INJECTED may be exact. */
struct ruling go_find_caller(struct attempt *attempt, const struct position *callee,
                             enum go_role role, const struct row *row, struct position *caller);

#endif
