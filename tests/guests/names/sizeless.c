/* A routine in assembly that was given no size, and then a local function. It needs
 * -fno-toplevel-reorder. */
#include "../guest.h"

#if defined __x86_64__ || defined __i386__
#define BODY "test %eax, %eax; jz 1f; ret; 1: nop; inside: ret"
#elif defined __aarch64__
#define BODY "cbz x0, 1f; ret; 1: nop; inside: ret"
#elif defined __arm__
#define BODY "cmp r0, #0; beq 1f; bx lr; 1: nop; inside: bx lr"
#elif defined __powerpc__
#define BODY "beq 1f; blr; 1: nop; inside: blr"
#elif defined __riscv
#define BODY "beqz a0, 1f; ret; 1: nop; inside: ret"
#elif defined __mips__
#define BODY "beqz $4, 1f; jr $31; 1: nop; inside: jr $31"
#endif

__asm__(".text; .globl routine; .type routine, %function; routine: " BODY);

volatile int count;

FRAME static void neighbour(void)
{
    count = count * 3 + 1;
}

FRAME void user(void)
{
    neighbour();
    count++;
}
