/* For SPARC. Stops so many calls deep, after an excursion that has used the windows beyond, and
 * then exits with a sum that comes out right only if every window was left as it was. */
#include <stdlib.h>

#include "guest.h"

static int flushes;

FRAME int excursion(int depth)
{
    return depth > 0 ? excursion(depth - 1) * 3 + depth : 0;
}

FRAME int bottom(int depth)
{
    volatile int sink = excursion(depth);
    if (flushes)
        __asm__ volatile("flushw");
    __asm__ volatile(".globl ready; ready: nop");
    return sink & 0;
}

FRAME int descend(int depth, int beyond)
{
    return (depth > 1 ? descend(depth - 1, beyond) : bottom(beyond)) ^ depth;
}

FRAME int main(int argc, char **argv)
{
    flushes = argc > 3;
    return descend(atoi(argv[1]), atoi(argv[2])) + 100;
}
