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

FRAME void task(void)
{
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
