/* Cortex-M3 firmware that counts for ever at the bottom of a 64 KB stack. */
#include "../guest.h"

enum { DEPTH = 250, STACK_BYTES = 80000 };

volatile unsigned ticks;
volatile int forever = 1;
__attribute__((aligned(8))) char stack[STACK_BYTES];

FRAME int descend(int depth)
{
    volatile char room[250];
    room[0] = 1;
    while (depth == 0 && (++ticks || forever))
        ;
    return depth ? descend(depth - 1) + room[0] : 0;
}

FRAME void reset(void)
{
    ticks += (unsigned)descend(DEPTH);
}

__attribute__((section(".vectors"))) const struct {
    char *sp;
    void (*pc)(void);
} vectors = {stack + STACK_BYTES, reset};
