/* Cortex-M firmware with two vectors. With PREFIXED a function has been added before all others,
 * and with DEEPER one frame has grown, though its code has not. */
#include "../guest.h"

#ifdef DEEPER
#define WORDS 12
#else
#define WORDS 4
#endif

volatile int count;
static unsigned stack[256] __attribute__((aligned(8)));

#ifdef PREFIXED
FRAME __attribute__((used)) void added(void)
{
    count = 1;
    count = 2;
}
#endif

FRAME void rest(void)
{
    while (count >= 0)
        count = (count + 1) % 1000 + 1;
}

FRAME void heat(void)
{
    volatile int words[WORDS];
    words[0] = 1;
    rest();
    count += words[0];
}

#define BALLAST(name)                    \
    FRAME int name(int times)            \
    {                                    \
        int sum = 0;                     \
        for (int i = 0; i < times; i++)  \
            sum += count * i + __LINE__; \
        return sum;                      \
    }

BALLAST(one)
BALLAST(two)
BALLAST(three)
BALLAST(four)
BALLAST(five)
BALLAST(six)

FRAME void reset_handler(void)
{
    heat();
    count = one(1) + two(2) + three(3) + four(4) + five(5) + six(6);
}

__attribute__((used, section(".vectors"))) void *const vectors[2] = {stack + 256, reset_handler};
