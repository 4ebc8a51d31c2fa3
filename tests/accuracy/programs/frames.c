/* Unusual frames: alloca, variable-length arrays, realignment, great size, variadic prologues,
 * structures by value, and many saved registers. */
#include "program.h"

#include <stdarg.h>

struct block {
    long words[9];
};

APART static int leaf_with_array(int seed)
{
    volatile int table[12];
    for (int i = 0; i < 12; i++)
        table[i] = seed + i;
    return table[seed & 7];
}

APART static int leaf_with_alloca(int size)
{
    volatile char *bytes = __builtin_alloca(size);
    bytes[size - 1] = 3;
    return bytes[size - 1];
}

APART static int growing(int count)
{
    int sum = 0;
    for (int i = 1; i <= count; i++) {
        char *bytes = __builtin_alloca(i * 24);
        bytes[0] = (char)leaf_with_alloca(i * 8);
        touch(bytes);
        sum += bytes[0];
    }
    return sum;
}

APART static int scoped(int rows, int columns)
{
    if (rows <= 0)
        return 0;
    int sum = 0;
    for (int pass = 0; pass < 2; pass++) {
        int grid[rows][columns + pass];
        grid[0][0] = opaque(pass);
        touch(grid);
        sum += grid[0][0];
    }
    return sum + scoped(rows - 2, columns);
}

APART static int realigned(int seed)
{
    _Alignas(128) char line[128];
    line[0] = (char)seed;
    touch(line);
    return line[0] + leaf_with_array(seed);
}

APART static int realigned_and_variable(int size, int a, int b, int c, int d, int e, int f, int g)
{
    _Alignas(64) char line[64];
    char rest[size];
    line[0] = (char)(a + g);
    rest[0] = (char)(b + f);
    touch(line);
    touch(rest);
    return realigned(c + d) + e + rest[0];
}

#define LARGE(name, size, next)                          \
    APART static int name(int seed)                      \
    {                                                    \
        char bytes[size];                                \
        bytes[0] = bytes[sizeof bytes - 1] = (char)seed; \
        touch(bytes);                                    \
        if (seed == 1)                                   \
            return bytes[0];                             \
        return next(seed) + bytes[sizeof bytes - 1];     \
    }

LARGE(megabyte, 1100000, opaque)
LARGE(beyond_16_bits, 70001, megabyte)
LARGE(beyond_15_bits, 33000, beyond_16_bits)
LARGE(beyond_12_bits, 4500, beyond_15_bits)
LARGE(beyond_9_bits, 600, beyond_12_bits)

APART static long add_list(int count, va_list arguments)
{
    long sum = 0;
    while (count-- > 0)
        sum += va_arg(arguments, int);
    return sum;
}

APART static long add(int count, ...)
{
    va_list arguments;
    va_start(arguments, count);
    long sum = add_list(count, arguments);
    va_end(arguments);
    return sum;
}

APART static long long pick(const char *kinds, int scale, ...)
{
    va_list arguments;
    long long value = 0;
    va_start(arguments, scale);
    for (; *kinds; kinds++)
        value += *kinds == 'l' ? va_arg(arguments, long long) : va_arg(arguments, int) * scale;
    va_end(arguments);
    return value;
}

APART static struct block rotate(int by, struct block block)
{
    touch(&block);
    block.words[by & 7] += block.words[8];
    return block;
}

APART static int crowded(int seed)
{
    int a = opaque(seed), b = opaque(a + 1), c = opaque(b + 1), d = opaque(c + 1);
    int e = opaque(d + 1), f = opaque(e + 1), g = opaque(f + 1), h = opaque(g + 1);
    int i = opaque(h + 1), j = opaque(i + 1), k = opaque(j + 1), l = opaque(k + 1);
    keep(growing(2));
    keep(add(12, a, b, c, d, e, f, g, h, i, j, k, l));
    return a * l + b * k + c * j + d * i + e * h + f * g;
}

/* With so many live values, a leaf uses its link register too. */
APART static unsigned mix(const volatile unsigned *in, int rounds)
{
    unsigned a = in[0], b = in[1], c = in[2], d = in[3], e = in[4], f = in[5], g = in[6];
    unsigned h = in[7], i = in[0], j = in[1], k = in[2], l = in[3], m = in[4], n = in[5];
    while (rounds-- > 0) {
        a += b ^ n, b += c ^ a, c += d ^ b, d += e ^ c, e += f ^ d, f += g ^ e, g += h ^ f;
        h += i ^ g, i += j ^ h, j += k ^ i, k += l ^ j, l += m ^ k, m += n ^ l, n += a ^ m;
    }
    return a ^ b ^ c ^ d ^ e ^ f ^ g ^ h ^ i ^ j ^ k ^ l ^ m ^ n;
}

void workload(void)
{
    static unsigned state[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    static struct block block;
    keep(growing(opaque(3)) + scoped(opaque(3), opaque(4)));
    keep(realigned_and_variable(opaque(40), opaque(1), 2, opaque(3), 4, opaque(5), 6, opaque(7)));
    keep(beyond_9_bits(opaque(2)) + beyond_15_bits(opaque(1)) + megabyte(opaque(1)));
    keep((long)pick("ilil", opaque(2), 1, 2LL, 3, 4LL));
    block = rotate(opaque(3), block);
    keep(crowded(opaque(5)) + mix(state, opaque(2)));
}
