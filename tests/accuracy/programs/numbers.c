/* Printing and parsing numbers, and arithmetic that libgcc or libm does. */
#include "program.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static char text[256];

APART static int format(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    int length = vsnprintf(text, sizeof text, pattern, arguments);
    va_end(arguments);
    return length;
}

APART static double round_trip(double value)
{
    format("%.12g", value);
    return strtod(text, NULL);
}

APART static double mean(int count, ...)
{
    va_list arguments;
    double sum = 0;
    va_start(arguments, count);
    for (int i = 0; i < count; i++)
        sum += va_arg(arguments, double);
    va_end(arguments);
    return sum / count;
}

/* qemu-ppc 7.2 lacks an instruction that sin and its kin use in double precision. */
APART static double curve(double x, double y)
{
    double wave = sinf(x), growth = exp(y), size = log(x + y);
    if (wave > 2)
        return 0;
    return wave * growth + pow(size, y) + atan2f(x, growth) + fmod(x, size);
}

APART static long long divide(long long big, int small)
{
    return big / small + big % (small + 4) + (int)big / small +
           (long long)((unsigned long long)big / 1000003u);
}

void workload(void)
{
    double x = opaque(22) / 7.0;
    keep(format("%d|%-8s|%#llx|%c|%+05hd", opaque(-42), "text", 0xfeedfaceULL, 'c', (short)7));
    keep((long)round_trip(x * 1e3) + (long)round_trip(1e-30 / x));
    keep(format("%e %a %Lf", x, x, (long double)x * 3));
    keep(format("%2$s %1$*3$d", 5, "moved", 6));
    keep(strtol("-0x7f3a", NULL, 0) + (long)strtoull("18446744073709551", NULL, 10));
    keep((long)strtof("0x1.8p3", NULL));
    keep((long)mean(opaque(4), x, 2.0, curve(x, 0.75), sqrt(x)));
    keep((long)divide(123456789012345LL + opaque(1), opaque(97)));
    printf("%5.2f %u\n", x, 3000000000u);
}
