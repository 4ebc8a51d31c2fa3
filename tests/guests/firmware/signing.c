/* AArch64 firmware that signs its return addresses, in an address space of WIDTH bits. */
#include "../guest.h"

volatile unsigned parked;
__attribute__((aligned(16))) char stack[4096];

FRAME void park(void)
{
    for (;;)
        parked = 1;
}

FRAME int second(void)
{
    park(); /* at second */
    return 0;
}

FRAME int first(void)
{
    return second() + 1; /* at first */
}

FRAME int main(void)
{
    return first() + 1; /* at main */
}

#ifdef WIDTH
#define TEXT(words) #words
#define EXPANDED(words) TEXT(words)
/* clang-format off */
__asm__(".globl _start; .type _start, %function; _start:\n"
        "ldr x0, =stack + 4096; mov sp, x0\n"
        "msr apiakeylo_el1, x0; msr apiakeyhi_el1, x0\n"
        "mov x0, #64 - " EXPANDED(WIDTH) "; msr tcr_el1, x0\n"
        "mrs x0, sctlr_el1; orr x0, x0, #1 << 31; msr sctlr_el1, x0; isb\n"
        "bl main; b .\n"
        ".size _start, . - _start; .ltorg");
/* clang-format on */
#endif
