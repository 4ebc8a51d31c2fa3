/* Firmware that counts for ever, three calls deep. With IDLE, on ARM, it sleeps instead. */
#include "guest.h"

volatile unsigned ticks;
volatile int forever = 1;
__attribute__((aligned(16))) char stack[4096];

#if defined(__arm__)
__asm__(".globl _start; .type _start, %function\n"
        "_start: ldr sp, =stack + 4096\n"
        "        mov lr, #0\n"
        "        bl main\n"
        "        b .\n"
        ".size _start, . - _start; .ltorg");
#elif defined(__powerpc__)
__asm__(".globl _start; .type _start, @function\n"
        "_start: lis 1, stack + 4096 - 16@ha\n"
        "        addi 1, 1, stack + 4096 - 16@l\n"
        "        bl main\n"
        "        b .\n"
        ".size _start, . - _start");
#endif

FRAME int third(void)
{
#ifdef IDLE
    for (ticks++; forever;)
        __asm__ volatile("wfi; nop"); /* at third.idle */
#endif
    while (++ticks || forever) /* at third */
        ;
    return 0;
}

FRAME int second(void)
{
    return third() + 1; /* at second */
}

FRAME int first(void)
{
    return second() + 1; /* at first */
}

FRAME int main(void)
{
    return first() + 1; /* at main */
}
