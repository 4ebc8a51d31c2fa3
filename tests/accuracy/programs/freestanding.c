/* What a program needs besides main.c where there is no C library. */
#include "program.h"

int main(void);

void finish(void)
{
#if defined(__riscv)
    __asm__ volatile("li a0, 0\n li a7, 93\n ecall");
#elif defined(__arm__)
    __asm__ volatile("mov r0, #0\n mov r7, #1\n svc #0");
#elif defined(__mips__)
    __asm__ volatile("li $4, 0\n li $2, 4001\n syscall");
#endif
    for (;;)
        ;
}

void _start(void)
{
#ifdef __riscv
    __asm__ volatile(".option push\n .option norelax\n la gp, __global_pointer$\n .option pop");
#endif
    main();
    finish();
}

#ifdef __mips__
void __start(void) __attribute__((alias("_start")));
#endif

void *memcpy(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)to)[i] = (char)byte;
    return to;
}
