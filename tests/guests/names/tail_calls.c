/* Reaches a fault through tail calls, in the way that its argument's first letter chooses. */
#include "../guest.h"

#ifdef __clang__
#define JUMPS __attribute__((noinline))
#else
#define JUMPS __attribute__((noipa))
#endif

int *volatile nowhere;
volatile int sink, zero;

int elsewhere(int value);

FRAME int fault(int value)
{
    return *nowhere + value; /* at fault */
}

JUMPS static int inner(int value)
{
    return fault(value + 1); /* at inner */
}

INLINE int inlined(int value)
{
    return inner(value * 3); /* at inlined */
}

JUMPS int harmless(int value)
{
    return value + zero;
}

JUMPS int outer(int value)
{
    if (zero)
        return harmless(value);
    return inlined(value + 2); /* at outer */
}

JUMPS int forked(int value)
{
    if (zero)
        return inner(value);
    return fault(value + 5);
}

int (*volatile pointer)(int) = inner;

JUMPS int indirect(int value)
{
    if (zero)
        return fault(value + 7);
    return pointer(value);
}

JUMPS int ping(int value);

JUMPS int pong(int value)
{
    if (value <= 0)
        return *nowhere;
    return ping(value - 1);
}

JUMPS int ping(int value)
{
    return pong(value - 1);
}

FRAME int main(int argc, char **argv)
{
    switch (argv[1][0]) {
    case 'c':
        return outer(argc) + 1; /* at main.chain */
    case 'u':
        return elsewhere(argc) + 2; /* at main.unit */
    case 'f':
        return forked(argc) + 3;
    case 'i':
        return indirect(argc) + 4;
    default:
        return ping(argc + 5) + 5;
    }
}
