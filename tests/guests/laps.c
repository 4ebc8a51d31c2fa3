/* Counts its laps: a few as a program, and for ever as firmware for ARM. */
#include "guest.h"

volatile struct {
    unsigned laps;
} tally;

FRAME unsigned successor(unsigned number)
{
    return number + 1; /* at successor */
}

FRAME void lap(void)
{
    unsigned next = successor(tally.laps); /* at lap */
    tally.laps = next;                     /* at lap.end */
}

FRAME int main(void)
{
    while (!__STDC_HOSTED__ || tally.laps < 3)
        lap(); /* at main */
    return 0;
}

#if !__STDC_HOSTED__
__attribute__((aligned(16))) char stack[4096];
__asm__(".text; .globl _start; .type _start, %function\n"
        "_start: ldr sp, =stack + 4096; mov lr, #0; bl main; b .\n"
        ".size _start, . - _start; .ltorg");
#endif
