/* Describes a register with an expression that branches out of itself, as the PowerPC vDSO does. */
#include "guest.h"

int *volatile nowhere;

FRAME int fault(void)
{
    __asm__ volatile(".cfi_escape 0x10, 14, 3, 0x2f, 0xff, 0x7f" ::: "memory");
    *nowhere = 1; /* at fault */
    return 0;
}

FRAME int main(void)
{
    return fault() + 1; /* at main */
}
