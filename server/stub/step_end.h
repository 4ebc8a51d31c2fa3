/* Whether a step is over. It takes a branch and its delay slot as one, which some stubs do not, and
 * a late trap does not count for it. */
#ifndef SERVER_STUB_STEP_END_H
#define SERVER_STUB_STEP_END_H

#include "server/stub/stub.h"

struct step_origin {
    bool known;
    bool is_repeated;
    uint64_t pc;
};

bool step_begin(struct step_origin *origin, struct stub *stub, int64_t thread, struct error *error);

/* After the stub's step: whether the thread is in a delay slot or has yet to move, and so needs
 * one more. */
bool step_check(struct step_origin *origin, struct stub *stub, bool may_be_late, bool *unfinished,
                struct error *error);

#endif
