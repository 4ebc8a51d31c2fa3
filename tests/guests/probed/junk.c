/* A Cortex-M task that is entered with JUNK as its return address. */
#include "../guest.h"

#ifndef JUNK
#define JUNK 0x60000001
#endif

#ifndef TOP
#define TOP (stack + 256)
#endif

volatile unsigned ticks;
__attribute__((aligned(8))) unsigned stack[256];

FRAME void spin(void)
{
    while (++ticks || stack[0] == 0)
        ;
}

/* Nothing tells the size of its frame, so only a scan of the stack is left. */
void lost(void);
#ifdef LOST
__asm__(".text; .thumb_func; .type lost, %function\n"
        "lost: ldr r1, =ticks; ldr r0, [r1]; mov lr, r0; add sp, r0\n"
        "1:  adds r0, #1; str r0, [r1]; b 1b\n"
        "    .size lost, . - lost; .ltorg\n");
#endif

FRAME void task(void)
{
#ifdef LOST
    lost();
#endif
    spin();
    ticks = 0;
}

FRAME void reset(void)
{
#if defined(__arm__)
    __asm__ volatile("mov lr, %0; bx %1" : : "r"(JUNK), "r"(task) : "lr");
#endif
}

__attribute__((section(".vectors"), used)) void *const vectors[] = {(void *)TOP, reset};
