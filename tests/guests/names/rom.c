/* A Cortex-M's ROM, whose first routine calls back. */
#include "../guest.h"

FRAME static int rom_visit(void (*visit)(void))
{
    volatile int kept[6] = {3};
    visit();
    return kept[0];
}

__attribute__((section(".vectors"))) FRAME int rom_entry(void (*visit)(void))
{
    return rom_visit(visit) + 1;
}
