/* A Cortex-M boot loader, which calls the image at 0x8000 on its own stack. */
#include "../guest.h"

#define VTOR (*(volatile unsigned *)0xe000ed08)

__attribute__((aligned(8))) unsigned stack[256];
volatile int count;

FRAME void boot(void (*const *vectors)(void))
{
    VTOR = (unsigned long)vectors;
    vectors[1]();
    count++;
}

FRAME void reset_handler(void)
{
    boot((void *)0x8000);
    count++;
}

__attribute__((used, section(".vectors"))) void *const vectors[] = {stack + 256, reset_handler};
