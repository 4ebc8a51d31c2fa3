/* Firmware that sets its vectors, makes a system call, and then reads where nothing is. On Cortex-M
 * its handler resets the board, or with PARKS stays where it is; and with MOVED the table that
 * counts is not the one that the processor starts with. BOOTS outlasts a reset. */
#include "../guest.h"

#include <stdint.h>

#define KEPT __attribute__((used))

KEPT __attribute__((aligned(16))) char stack[4096];
volatile int sink;

FRAME KEPT int second(void);

FRAME KEPT int first(void)
{
    return second() + 1; /* at first */
}

FRAME KEPT void start(void)
{
    sink = first(); /* at start */
    for (;;)
        continue;
}

/* clang-format off */
#if __ARM_ARCH_PROFILE == 'M'
#define SYSTEM_CALL "svc 0"
#define NOWHERE 0x3ff00000
#define SYSTEM_REGISTER(offset) (*(volatile uint32_t *)(0xe000ed00 + (offset)))
#define BOOTS (*(volatile uint32_t *)(stack + sizeof stack + 4096))

static void on_fault(void)
{
#ifndef PARKS
    SYSTEM_REGISTER(0x0c) = 0x05fa0004;
#endif
    for (;;)
        continue;
}

static void on_call(void)
{
}

void reset_handler(void);

#define TABLE(handler) {stack + sizeof stack, reset_handler, handler, handler, [11] = on_call}
#ifdef MOVED
__attribute__((section(".vectors"))) KEPT static void *const boot_table[] = TABLE(on_call);
__attribute__((aligned(256))) KEPT static void *const table[] = TABLE(on_fault);
#else
__attribute__((section(".vectors"))) KEPT static void *const table[] = TABLE(on_fault);
#endif

void reset_handler(void)
{
    BOOTS++;
#ifdef MOVED
    SYSTEM_REGISTER(0x08) = (uint32_t)table;
#endif
    start();
}
#elif defined(__arm__)
#define SYSTEM_CALL "mov r4, lr\n svc 0\n mov lr, r4" ::: "r4"
#define NOWHERE 0xf0000000
__asm__(".globl _start\n _start: ldr sp, =stack + 4096\n"
        "ldr r0, =1f\n mcr p15, 0, r0, c12, c0, 0\n bl start\n .ltorg\n"
        ".balign 32\n 1: b .\n b .\n movs pc, lr\n b .\n b 2f\n b .\n b .\n b .\n"
        "2: sub lr, lr, #8\n srsdb sp!, #0x13\n cps #0x13\n push {r0-r12, lr}\n b .");
#elif defined(__aarch64__)
#define SYSTEM_CALL "svc 0"
#define NOWHERE 0xf0000000
__asm__(".globl _start\n _start: ldr x0, =stack + 4096\n mov sp, x0\n"
        "adr x0, 1f\n msr vbar_el1, x0\n bl start\n .ltorg\n"
        ".balign 2048\n 1: .space 0x200\n"
        "mrs x16, esr_el1\n lsr x16, x16, 26\n cmp x16, 0x15\n b.ne .\n eret");
#elif defined(__riscv)
#define SYSTEM_CALL "ecall" ::: "t0", "t1"
#define NOWHERE 0x10
__asm__(".section .text.startup\n .globl _start\n _start: la sp, stack + 4096\n"
        "la t0, 1f\n csrw mtvec, t0\n call start\n"
        ".balign 4\n 1: csrr t0, mcause\n li t1, 11\n bne t0, t1, .\n"
        "csrr t0, mepc\n addi t0, t0, 4\n csrw mepc, t0\n mret\n .text");
#elif defined(__powerpc__)
#define SYSTEM_CALL "sc"
#define NOWHERE 0x70000000
__asm__(".globl _start\n _start: lis 1, stack + 4080@ha\n addi 1, 1, stack + 4080@l\n"
        "lis 3, 1f@h\n mtspr 63, 3\n li 3, 1f@l\n mtspr 413, 3\n li 3, 2f@l\n mtspr 408, 3\n"
        "bl start\n .balign 16\n 1: b .\n .balign 16\n 2: rfi");
#else
#define SYSTEM_CALL ""
#define NOWHERE 1
#endif
/* clang-format on */

int second(void)
{
    static volatile uintptr_t address;
    __asm__ volatile(SYSTEM_CALL);
    address = NOWHERE;
    sink = *(volatile int *)address; /* at second */
    return sink;
}
