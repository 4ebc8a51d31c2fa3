/* Cortex-M4 firmware that checks its own sums, in core and floating-point registers, and that no
 * read but its own clears the timer's flag. It counts what is wrong in `faults`. */
#include "../guest.h"

#define REGISTER(address) (*(volatile unsigned *)(address))
#define CPACR REGISTER(0xe000ed88)
#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)

enum { TIMER_WITH_INTERRUPT = 7, COUNTED_TO_ZERO = 1 << 16, FPU_ENABLED = 0xf << 20, TERMS = 1000 };

volatile unsigned ticks, interrupts, faults, one;
__attribute__((aligned(8))) unsigned stack[512];

FRAME void visited(void)
{
    ticks++;
}

FRAME void tick(void)
{
    interrupts++;
}

FRAME void fault(void)
{
    for (;;)
        faults++;
}

FRAME void check(void)
{
    unsigned whole = 0, before = interrupts;
    float real = 0;
    for (unsigned term = 1; term <= TERMS; term += one) {
        whole += term;
        real += (float)term;
        if (term % 100 == 0)
            visited();
    }
    faults += whole != TERMS * (TERMS + 1) / 2 || real != (float)whole;
    /* Of two interrupts, at least the later one came after the last read. */
    if (interrupts - before > 1)
        faults += !(SYSTICK_CONTROL & COUNTED_TO_ZERO);
}

FRAME void reset(void)
{
    ticks = interrupts = faults = 0;
    one = 1;
    CPACR |= FPU_ENABLED;
    SYSTICK_RELOAD = 25000;
    SYSTICK_CONTROL = TIMER_WITH_INTERRUPT;
    for (;;)
        check();
}

__attribute__((section(".vectors"), used)) void *const vectors[16] = {stack + 512, reset, fault,
                                                                      fault, [15] = tick};
