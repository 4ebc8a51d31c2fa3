/* Linked into every program. main never makes a tail call, so that all stacks end in it. */
#include "program.h"

static volatile long kept;

int opaque(int value)
{
    return value;
}

void keep(long value)
{
    kept = value;
}

void touch(const void *memory)
{
    kept = *(const char *)memory;
}

int main(void)
{
    workload();
    kept = 0;
    return 0;
}
