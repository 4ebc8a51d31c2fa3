/* Frames whose size depends on the length of SVE's vectors. */
#include "program.h"

#ifdef __ARM_FEATURE_SVE

#include <arm_sve.h>

/* A function that takes vectors must keep z8 to z23 and p4 to p15 around its calls. */
APART svint32_t add_after_call(svint32_t values)
{
    int extra = opaque(3);
    return svadd_x(svptrue_b32(), values, extra);
}

APART svint32_t with_locals(svint32_t values, svbool_t chosen)
{
    char text[40] = "beside the vectors";
    svint32_t spilled = add_after_call(values);
    svbool_t mask = chosen;
    touch(text);
    touch(&spilled);
    touch(&mask);
    return svsel(mask, spilled, values);
}

APART svint32_t leaf_that_spills(svint32_t values)
{
    volatile svint32_t first = values, second = svneg_x(svptrue_b32(), values);
    return svmax_x(svptrue_b32(), first, second);
}

APART static long across_calls(int seed)
{
    svint32_t values = svindex_s32(seed, 1);
    keep(seed);
    values = with_locals(values, svwhilelt_b32(0, seed));
    keep(seed + 1);
    return svaddv(svptrue_b32(), leaf_that_spills(values));
}

/* More than one addvl can make room for. */
APART static long many(int seed)
{
#define FIVE(name) svint32x4_t name##0, name##1, name##2, name##3, name##4
#define TOUCH(name) \
    touch(&name##0), touch(&name##1), touch(&name##2), touch(&name##3), touch(&name##4)
    FIVE(a);
    FIVE(b);
    FIVE(c);
    TOUCH(a), TOUCH(b), TOUCH(c);
    return across_calls(seed) + 1;
}

APART static long with_array(int count)
{
    char room[count];
    svint32_t values = svdup_s32(count);
    room[0] = 1;
    touch(room);
    touch(&values);
    return svaddv(svptrue_b32(), add_after_call(values)) + many(count);
}

APART static long with_large_frame(int seed)
{
    char room[70000];
    svint32_t values = svdup_s32(seed);
    room[0] = 1;
    touch(room);
    touch(&values);
    return svaddv(svptrue_b32(), add_after_call(values));
}

void workload(void)
{
    keep(across_calls(opaque(2)));
    keep(with_array(opaque(24)));
    keep(with_large_frame(opaque(5)));
    keep(0);
}

#endif
