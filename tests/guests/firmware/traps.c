/* Firmware for ARM's A profile, RISC-V and Book E PowerPC that takes an exception three calls deep.
 * Its handler saves registers, calls `serve` and returns if RETURNS lets it; with ENDLESS it saves
 * nothing and jumps to `park`. `parked` is set once it has come to rest. With LEAVES no exception
 * comes, but `first` ends in a return from one, as start-up code does. */
#include "../guest.h"

#define KEPT __attribute__((used))
#define FUNCTION(name, code) \
    ".type " #name ", %function\n" #name ":\n" code "\n.size " #name ", . - " #name "\n"
#define START(code) ".section .text.startup\n .globl _start\n" FUNCTION(_start, code) ".text\n"
#ifdef ENDLESS
#define HANDLER(jump, code) FUNCTION(handler, jump " park")
#else
#define HANDLER(jump, code) FUNCTION(handler, code)
#endif

KEPT volatile unsigned parked;
volatile int forever = 1;
KEPT __attribute__((aligned(16))) char stack[4096], handler_stack[1024];
KEPT volatile unsigned long interrupted[2]; /* ARM's sp and lr, for tests to pass on */

/* clang-format off */
#if defined(__arm__)
#define FAULT "ldr r0, =interrupted\n str sp, [r0]\n str lr, [r0, #4]\n" \
              "mov r0, #0xf0000000\n ldr r0, [r0]"
__asm__(".arm\n"
        START("cps #0x17\n ldr sp, =handler_stack + 1024\n"
              "cps #0x13\n ldr sp, =stack + 4096\n"
              "ldr r0, =vectors\n mcr p15, 0, r0, c12, c0, 0\n"
              "bl main\n b .\n .ltorg")
        ".balign 32\n"
        FUNCTION(vectors, "b .\n b .\n b .\n b .\n ldr pc, =handler\n b .\n b .\n b .\n .ltorg")
#ifdef BANKED
        HANDLER("b", "sub lr, lr, #8\n push {r0-r3, r12, lr}\n"
                     "bl serve\n"
                     "ldm sp!, {r0-r3, r12, pc}^"));
#else
        HANDLER("b", "sub lr, lr, #8\n srsdb sp!, #0x13\n cps #0x13\n push {r0-r3, r12, lr}\n"
                     "bl serve\n"
                     "pop {r0-r3, r12, lr}\n rfeia sp!"));
#endif
#elif defined(__riscv)
#define FAULT "ld a0, 16(zero)"
__asm__(START("la sp, stack + 4096\n la t0, handler\n csrw mtvec, t0\n"
              "la t0, handler_stack + 1024\n csrw mscratch, t0\n"
              "call main\n j .")
        ".balign 4\n"
        HANDLER("j", "csrrw sp, mscratch, sp\n addi sp, sp, -32\n sd ra, 0(sp)\n sd t0, 8(sp)\n"
                     "csrr t0, mepc\n sd t0, 16(sp)\n"
                     "call serve\n"
                     "ld t0, 16(sp)\n csrw mepc, t0\n ld t0, 8(sp)\n ld ra, 0(sp)\n"
                     "addi sp, sp, 32\n csrrw sp, mscratch, sp\n mret"));

KEPT __attribute__((interrupt, aligned(4))) void compiled_handler(void);
#elif defined(__powerpc__)
#define FAULT "lis 3, 0x7000\n lwz 3, 16(3)"
__asm__(START("lis 1, stack + 4096 - 16@ha\n addi 1, 1, stack + 4096 - 16@l\n"
              "lis 3, handler@h\n mtspr 63, 3\n li 3, handler@l\n mtspr 413, 3\n" /* IVPR, IVOR13 */
              "bl main\n b .")
        ".balign 16\n"
        HANDLER("b", "stwu 1, -32(1)\n stw 0, 8(1)\n mflr 0\n stw 0, 12(1)\n"
                     "mfsrr0 0\n stw 0, 16(1)\n"
                     "bl serve\n"
                     "lwz 0, 16(1)\n mtsrr0 0\n lwz 0, 12(1)\n mtlr 0\n lwz 0, 8(1)\n"
                     "addi 1, 1, 32\n rfi"));
#else
#define FAULT ""
#endif
/* clang-format on */

FRAME KEPT void park(void)
{
    for (;;)
        parked = 1;
}

FRAME KEPT void serve(void)
{
#ifndef RETURNS
    while (forever)
        parked = 1;
#endif
}

#ifdef __riscv
FRAME void compiled_handler(void)
{
    serve(); /* at compiled_handler */
}
#endif

FRAME int third(void)
{
#ifdef COMPILED
    __asm__ volatile("csrw mtvec, %0" : : "r"(compiled_handler));
#endif
#ifdef LEAVES
    __asm__ volatile("csrw mepc, %0" : : "r"(park));
    serve();
#endif
    __asm__ volatile(FAULT); /* at third */
    return forever;
}

FRAME int second(void)
{
    return third() + 1; /* at second */
}

FRAME int first(void)
{
    int result = second() + 1; /* at first */
#ifdef LEAVES
    __asm__ volatile("csrw mepc, %0\n mret" : : "r"(park));
    __builtin_unreachable();
#endif
    return result;
}

FRAME int main(void)
{
    return first() + 1; /* at main */
}
