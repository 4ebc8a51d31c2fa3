/* Built with -fstack-clash-protection: frames that grow page by page, unrolled and in loops. */
#include "program.h"

#define PROBED(name, size)                            \
    APART static int name(int (*next)(int), int seed) \
    {                                                 \
        char bytes[size];                             \
        if (seed < 0)                                 \
            return seed;                              \
        bytes[0] = bytes[seed] = (char)seed;          \
        touch(bytes);                                 \
        return next(seed + 1) + bytes[seed];          \
    }

PROBED(one_page, 4200)
PROBED(three_pages, 12500)
PROBED(many_pages, 90000)
PROBED(very_many_pages, 600000)

APART static int probed_leaf(int index)
{
    volatile char bytes[50000];
    bytes[index] = 1;
    return bytes[index];
}

APART static int variable(int size)
{
    char bytes[size * 3000];
    bytes[0] = (char)size;
    touch(bytes);
    return three_pages(probed_leaf, size) + bytes[0];
}

APART static int fixed_and_variable(int size)
{
    char fixed[30000];
    char *bytes = __builtin_alloca(size * 20000);
    fixed[0] = bytes[0] = (char)size;
    touch(fixed);
    touch(bytes);
    return many_pages(variable, size) + fixed[0];
}

APART static int realigned(int seed)
{
    _Alignas(256) char bytes[20000];
    bytes[0] = (char)seed;
    touch(bytes);
    return one_page(fixed_and_variable, seed) + bytes[0];
}

void workload(void)
{
    keep(one_page(opaque, opaque(1)) + three_pages(opaque, opaque(-1)));
    keep(many_pages(probed_leaf, opaque(2)) + very_many_pages(variable, opaque(3)));
    keep(realigned(opaque(2)));
}
