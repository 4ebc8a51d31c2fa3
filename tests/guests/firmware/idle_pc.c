/* A Multiboot kernel that idles in a leaf, below a frame whose ebp leads past two callers. */
#include "../guest.h"

enum { STACK_SIZE = 4096 };

__attribute__((aligned(16))) char stack[STACK_SIZE];
volatile int sink;

__asm__(".text; .align 4; .long 0x1badb002, 0, -0x1badb002\n"
        ".globl _start; .type _start, @function\n"
        "_start: mov $stack + 4096, %esp\n"
        "        call main\n"
        "        ud2\n"
        ".size _start, . - _start");

FRAME void idle(void)
{
    for (;;)
        __asm__ volatile("hlt");
}

FRAME void schedule(int turns)
{
    if (turns)
        idle();
    sink++;
}

FRAME void with_array(int count)
{
    volatile int cells[count];
    cells[0] = count;
    schedule(cells[0]);
    sink = cells[0];
}

int main(void)
{
    with_array(sink + 3);
    return sink;
}
