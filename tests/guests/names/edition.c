/* A program that crashes, in editions that samples of its code cannot tell apart: they differ only
 * in a few bytes far from its ends, and have the same size.
 *
 *   REORDERED  two functions have changed places
 *   RETUNED    a constant is another
 *
 * It needs -fno-toplevel-reorder. */
#include "../guest.h"

#ifdef RETUNED
#define LEVEL 6
#else
#define LEVEL 5
#endif

#define STAY FRAME __attribute__((section(".text.middle"), aligned(16)))
#define BALLAST(name)                                                                  \
    __asm__(".pushsection .text." name ", \"ax\"; .balign 16; .set n, 1; .rept 3000\n" \
            ".long n; .set n, (n * 75 + 74) % 65537; .endr; .popsection")

volatile int setting, reading, *volatile nowhere;

BALLAST("before");

STAY int fault(void)
{
    *nowhere = 1; /* at fault */
    KEEP_LINE();
    return reading;
}

#define HEAT                                         \
    STAY int heat(void)                              \
    {                                                \
        setting = LEVEL;                             \
        int result = fault();                        \
        return result + reading * setting + reading; \
    }
#define COOL                                                   \
    STAY int cool(int by)                                      \
    {                                                          \
        return (by ^ reading) / (setting | 1) - (by >> 3) + 9; \
    }

#ifdef REORDERED
COOL HEAT
#else
HEAT COOL
#endif

    /* It keeps what follows in its place, however the two are padded. */
    __asm__(".pushsection .text.middle, \"ax\"; .org 1024; .popsection");

BALLAST("after");
BALLAST("last");
BALLAST("very_last");

int (*volatile act)(void) = heat;

FRAME int main(void)
{
    return act() + 1; /* at main */
}
