/* Frames of several shapes, down to a fault. It needs neither headers nor start-up files. */
#include "../guest.h"

int getpid(void);

int *volatile nowhere;

FRAME int leaf(int value)
{
    return *nowhere + value;
}

/* Needs the frame pointer. */
FRAME int varying(int size)
{
    volatile char bytes[size];
    bytes[0] = 1;
    return leaf(bytes[0]) + bytes[0];
}

/* Its offsets need two bytes, and those of the next one four. */
FRAME int large(int value)
{
    volatile char bytes[1000];
    bytes[value] = 16;
    return varying(bytes[value]) + bytes[0];
}

FRAME int huge(int value)
{
    volatile char bytes[70000];
    bytes[value] = 1;
    return large(bytes[value]) + bytes[0];
}

#ifdef __PIE__
/* It is never called, but gives the program a PLT. */
int getppid(void);

FRAME int import(void)
{
    return getpid() + getppid();
}
#endif

FRAME int main(void)
{
    return huge(1) + 1;
}
