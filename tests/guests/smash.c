/* Overruns a buffer across its callers' frames with the byte in its argument, and then faults. */
#include <stdlib.h>

#include "guest.h"

enum { OVERRUN = 512 };

int *volatile nowhere;

FRAME int overrun(volatile char *buffer, char filler)
{
    for (int i = 0; i < OVERRUN; i++)
        buffer[i] = filler;
    *nowhere = 1; /* at overrun */
    KEEP_LINE();
    return 0;
}

FRAME int victim(char filler)
{
    char buffer[16];
    return overrun(buffer, filler) + 1; /* at victim */
}

FRAME int bystander(char filler)
{
    return victim(filler) + 1; /* at bystander */
}

FRAME int main(int argc, char **argv)
{
    volatile char room[OVERRUN * 2];
    room[argc] = 0;
    return bystander((char)strtol(argv[1], NULL, 0)) + room[argc]; /* at main */
}
