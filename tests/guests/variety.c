/* A little of each kind of frame, in a file that is small enough to seed a fuzzer. It never runs.
 */
#include "guest.h"

extern int outside(volatile char *bytes);
volatile int sink;

static inline int inlined(int value)
{
    sink = value;
    return sink + 1;
}

FRAME static int leaf(int value)
{
    return inlined(value) * 3;
}

FRAME static int jumping(int value)
{
    return leaf(value + 1);
}

FRAME static int large(int value)
{
    volatile char bytes[70000];
    bytes[value] = 1;
    return outside(bytes) + jumping(value);
}

FRAME static int varying(int value)
{
    return value ? outside(__builtin_alloca((unsigned)value)) + large(value) : 0;
}

FRAME int main(void)
{
    switch (sink) {
    case 0:
        return leaf(1) + 1;
    case 1:
        return jumping(sink) + 2;
    case 2:
        return varying(sink);
    case 3:
        return large(sink) + varying(2);
    case 4:
        __builtin_trap();
    default:
        return 0;
    }
}
