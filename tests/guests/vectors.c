/* Frames that are measured in SVE's vectors. It stops twice at the same place, with two lengths. */
#ifdef __ARM_FEATURE_SVE

#include <arm_sve.h>
#include <sys/prctl.h>

#include "guest.h"

volatile int sink;

FRAME int pause_here(int value)
{
    return sink = value;
}

/* Taking a vector makes it save sixteen of them. */
FRAME svint32_t keeps_vectors(svint32_t values)
{
    int extra = pause_here(1);
    return svadd_x(svptrue_b32(), values, extra);
}

FRAME long passes_vectors(void)
{
    return svaddv(svptrue_b32(), keeps_vectors(svdup_s32(sink))) + 1;
}

FRAME void with_length(int bytes)
{
    if (prctl(PR_SVE_SET_VL, bytes) == bytes)
        sink = (int)passes_vectors();
}

int main(void)
{
    with_length(128);
    with_length(32);
    return 0;
}

#endif
