/* Nested inlined calls, blocks, loops and a cold part, from two files and a header. */
#include "inlines.h"

#include <stdlib.h>

volatile int sink;

static inline __attribute__((always_inline)) int middle(int count)
{
    int sum = 0;
    for (int i = 0; i < count; i++) {
        int twice = innermost(i) * 2;
        sum += twice + helper(twice);
    }
    return sum;
}

static __attribute__((noinline)) int cloned(int value, int unused, int constant)
{
    (void)unused;
    if (value == 12345)
        abort();
    return middle(value) + constant;
}

#define TIMES_8(statement) \
    statement statement statement statement statement statement statement statement

__attribute__((noinline)) int long_function(int value)
{
    TIMES_8(TIMES_8(value += innermost(value);))
    return value;
}

int main(int argc, char **argv)
{
    (void)argv;
    return cloned(argc, 1, 7) + cloned(argc + 1, 2, 7) + long_function(argc);
}
