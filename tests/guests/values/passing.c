/* Optimised calls, which leave values in registers, in callees' frames or nowhere. It faults in
 * fault(), whose callers all have the same variables in the same registers. */
#include "../guest.h"

typedef int quad __attribute__((vector_size(16)));

volatile int sink, seed = 100;
volatile double real_sink, real_seed = 0.5;
volatile quad quad_sink, quad_seed = {1, 2, 3, 4};
volatile int *volatile nowhere;

__attribute__((noinline)) int fault(int code, float ratio, double scale)
{
    *nowhere = 1;
    real_sink = ratio + scale;
    return code + sink;
}

FRAME int keep(int depth)
{
    int whole = seed + depth;
    double real = real_seed + depth;
    quad four = quad_seed + depth;
    sink = depth ? keep(depth - 1) : fault(whole, (float)real / 2, real * 3);
    sink = whole;
    real_sink = real;
    quad_sink = four;
    return sink + depth;
}

/* Only its caller knows `given`, and nobody knows `lost`. */
FRAME int forget(int given, int lost)
{
    sink = given;
    sink = lost;
    sink = keep(2);
    return sink;
}

__attribute__((noinline)) int jump(int first)
{
    sink = first;
    return forget(first + 1, seed);
}

FRAME int descend(int left)
{
    sink = left ? descend(left - 1) : jump(616);
    return sink;
}

int main(void)
{
    sink = descend(64);
    return 0;
}
