/* A fault in MIPS16 or microMIPS code, with no C library. */
#include "guest.h"

int *volatile nowhere;
volatile int sink;

FRAME static int leaf(int value)
{
    *nowhere = value;
    return value;
}

FRAME static int with_array(int count)
{
    volatile int cells[count];
    cells[0] = count;
    return leaf(count) + cells[0];
}

int (*volatile indirectly)(int) = with_array;

FRAME int keeps_registers(int value)
{
    int first = sink, second = sink;
    return indirectly(value) + first * second;
}

FRAME int main(void)
{
    return keeps_registers(sink + 5) + 1;
}

void __start(void)
{
    for (;;)
        sink = main();
}
