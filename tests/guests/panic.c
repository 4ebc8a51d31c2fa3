/* Firmware for ARM's virt board that reports a panic to the pvpanic device in PCI slot 1. */
#include "guest.h"

enum { CONFIGURATION = 0x3f000000 + (1 << 15), COMMAND = 4, BAR = 16, WINDOW = 0x10000000 };
enum { MEMORY_ENABLED = 2, PANICKED = 1 };

__attribute__((aligned(16))) char stack[4096];

#if defined(__arm__)
__asm__(".globl _start; .type _start, %function\n"
        "_start: ldr sp, =stack + 4096\n"
        "        bl panic\n"
        ".size _start, . - _start; .ltorg");
#endif

FRAME void panic(void)
{
    /* NOLINTBEGIN(performance-no-int-to-ptr) */
    *(volatile unsigned *)(CONFIGURATION + BAR) = WINDOW;
    *(volatile unsigned short *)(CONFIGURATION + COMMAND) = MEMORY_ENABLED;
    for (;;)
        *(volatile unsigned char *)WINDOW = PANICKED;
    /* NOLINTEND(performance-no-int-to-ptr) */
}
