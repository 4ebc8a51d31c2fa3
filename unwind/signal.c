#include "unwind/signal.h"

bool signal_is_trampoline(struct attempt *attempt, const struct frame *frame)
{
    (void)attempt, (void)frame;
    return false;
}

void signal_cross(struct attempt *attempt, const struct position *trampoline,
                  struct boundary *boundary)
{
    (void)attempt, (void)trampoline, (void)boundary;
}
