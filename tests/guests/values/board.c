/* Firmware for a Cortex-M, whose pointers lead to memory, to a device and to nothing. */
#include "../guest.h"

extern char data_start[], data_end[], data_image[];

struct uart {
    unsigned data, status;
};

volatile unsigned parked;
struct uart *const console = (struct uart *)0x40004000;
char in_ram[] = "in RAM";

FRAME void park(const char *in_flash, const char *on_stack, const char *device, const char *unknown)
{
    for (;;)
        parked = in_flash && on_stack && device && unknown;
}

void reset_handler(void)
{
    for (volatile char *to = data_start, *from = data_image; to < data_end;)
        *to++ = *from++;
    char word[] = {'o', 'k', '\0'};
    park("in flash", word, (const char *)0x40004000, (const char *)0x20100000);
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))0x20008000, reset_handler};
