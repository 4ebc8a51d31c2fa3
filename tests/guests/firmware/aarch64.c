/* AArch64 firmware that faults three calls deep. Its handler counts in `parked` for ever.
 *
 * LEVEL=N   the exception level that it runs at, by default 1
 * BARE      the vectors save nothing, and call the handler
 * SHARED    all vectors lead to the same code
 * NESTED    the handler of a supervisor call makes the three calls
 * USER      they are made at EL0
 * WILD      the fault is a call to nowhere, rather than a write */
#include "../guest.h"

#ifndef LEVEL
#define LEVEL 1
#endif
#define TEXT(words) #words
#define EXPANDED(words) TEXT(words)
#define OWN(name) #name "_el" EXPANDED(LEVEL)

volatile unsigned parked;
volatile int forever = 1;
int *volatile nowhere = (int *)0xbad00000;
__attribute__((aligned(16))) char stack[4096], user_stack[4096];

/* clang-format off */
__asm__(".macro function name; .globl \\name; .type \\name, %function; \\name:; .endm\n"
        "function _start\n"
        "    ldr x0, =stack + 4096; mov sp, x0\n"
        "    adr x0, table; msr " OWN(vbar) ", x0\n"
#ifdef USER
        "    ldr x0, =user_stack + 4096; msr sp_el0, x0\n"
        "    adr x0, main; msr elr_el1, x0; msr spsr_el1, xzr\n"
        "    mov x30, #0; eret\n"
#else
        "    msr daifclr, #15\n"
        "    bl main; b .\n"
#endif
        ".size _start, . - _start; .ltorg\n"

        ".macro each op; .irp n, 0,2,4,6,8,10,12,14,16,18,20,22,24,26,28\n"
        "    \\op\\()r x\\n, [sp, #8 * \\n]; .endr\n"
        "    .irp n, 1,3,5,7,9,11,13,15,17,19,21,23,25,27,29,30\n"
        "    \\op\\()r x\\n, [sp, #8 * \\n]; .endr; .endm\n"
        ".macro entry name; function \\name\n"
        "    sub sp, sp, #272; each st\n"
        "    mrs x0, " OWN(elr) "; mrs x1, " OWN(spsr) "; stp x0, x1, [sp, #248]\n"
        "    bl handler; b leave\n"
        ".size \\name, . - \\name; .endm\n"
        "entry synchronous; entry asynchronous\n"
        "function leave\n"
        "    ldp x0, x1, [sp, #248]; msr " OWN(elr) ", x0; msr " OWN(spsr) ", x1\n"
        "    each ld; add sp, sp, #272; eret\n"
        ".size leave, . - leave\n"

        ".balign 2048; function table; .rept 4\n"
#if defined(BARE)
        ".rept 4; .balign 128; bl handler; .endr\n"
#elif defined(SHARED)
        ".rept 4; .balign 128; b synchronous; .endr\n"
#else
        ".balign 128; b synchronous; .rept 3; .balign 128; b asynchronous; .endr\n"
#endif
        ".endr; .size table, . - table");
/* clang-format on */

FRAME int nothing(void)
{
    return 0;
}

FRAME int third(void)
{
    nothing(); /* so that the link is on the stack, where bare vectors cannot destroy it */
#ifdef WILD
    return ((int (*)(void))nowhere)() + 1; /* at third.wild */
#else
    return *nowhere = 1; /* at third */
#endif
}

FRAME int second(void)
{
    return third() + 1; /* at second */
}

FRAME int first(void)
{
    return second() + 1; /* at first */
}

FRAME void handler(void)
{
#ifdef NESTED
    static int depth;
    if (depth++ == 0)
        first(); /* at handler.outer */
#endif
    while (++parked || forever) /* at handler */
        ;
}

FRAME int main(void)
{
#ifdef NESTED
    nothing();
    __asm__ volatile("svc #7; nop"); /* at main.call */
    return 0;
#else
    return first() + 1;  /* at main */
#endif
}
