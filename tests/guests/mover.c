/* Firmware for ARM that copies itself to MOVED_BY bytes further on and counts there for ever, as a
 * boot loader does. It needs -fpie, so that the copy is not tied to the original. */
#include "guest.h"

#define TEXT(number) #number
#define NUMBER(number) TEXT(number)

static volatile int forever = 1;
__attribute__((aligned(16))) char stack[4096];

__asm__(".globl _start; .type _start, %function\n"
        "_start: ldr r0, =__executable_start\n"
        "        ldr r1, =_end\n"
        "        ldr r2, =" NUMBER(MOVED_BY) "\n"
                                             "1:      ldr r3, [r0]\n"
                                             "        str r3, [r0, r2]\n"
                                             "        add r0, #4\n"
                                             "        cmp r0, r1\n"
                                             "        blo 1b\n"
                                             "        ldr sp, =stack + 4096\n"
                                             "        add sp, r2\n"
                                             "        adr r0, 2f\n"
                                             "        add pc, r0, r2\n"
                                             "2:      mov lr, #0\n"
                                             "        bl main\n"
                                             "        b .\n"
                                             ".size _start, . - _start; .ltorg");

FRAME int third(void)
{
    while (forever) /* at third */
        ;
    return 0;
}

#ifdef ANOTHER_BUILD
FRAME int newcomer(int value)
{
    return value * forever + 3;
}
#endif

FRAME int second(void)
{
    return third() + 1; /* at second */
}

FRAME int first(void)
{
    return second() * 5 + forever; /* at first */
}

FRAME int main(void)
{
    return first() + 1; /* at main */
}
