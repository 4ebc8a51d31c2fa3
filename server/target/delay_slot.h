/* A step takes a branch and its delay slot as one, which some stubs do not. */
#ifndef SERVER_TARGET_DELAY_SLOT_H
#define SERVER_TARGET_DELAY_SLOT_H

#include "server/stub.h"

struct step_origin {
    bool known;
    uint64_t pc;
};

bool step_begin(struct step_origin *origin, struct stub *stub, int64_t thread, struct error *error);

/* After the stub's step: whether the thread is in a delay slot, and so needs one more. */
bool step_check(struct step_origin *origin, struct stub *stub, int64_t thread, bool *unfinished,
                struct error *error);

#endif
