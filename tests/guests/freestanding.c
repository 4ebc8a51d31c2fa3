/* A Linux program without a C library. It faults, and so does the handler. */
#include "guest.h"

enum { SIGSEGV = 11, SA_SIGINFO = 4, SA_NODEFER = 0x40000000, SIGSET_SIZE = 8 };
#define SA_RESETHAND 0x80000000

/* Some processors have a restorer before the mask. */
struct action {
    void (*handler)(int);
    unsigned long flags, rest[3];
};

/* A trampoline of the program's own, as a C library has. Otherwise QEMU gives one. */
#ifdef __thumb__
enum { SA_RESTORER = 0x04000000 };
__attribute__((naked)) static void restore(void)
{
    __asm__("movs r7, #173; svc 0");
}
#define RESTORER (unsigned long)restore
#else
enum { SA_RESTORER = 0, RESTORER = 0 };
#endif

#if defined(__arm__)
__asm__(".text; .globl _start; .type _start, %function\n"
        "_start: mov r0, #0\n"
        "        mov lr, r0\n"
        "        bl main\n"
        ".size _start, . - _start\n"
        ".type set_action, %function\n"
        "set_action: push {r7, lr}\n"
        "        mov r7, #174\n"
        "        svc 0\n"
        "        pop {r7, pc}\n"
        ".size set_action, . - set_action");
#elif defined(__riscv)
__asm__(".text; .globl _start; .type _start, @function\n"
        ".option push; .option norelax\n"
        "_start: la gp, __global_pointer$\n"
        "        call main\n"
        "        unimp\n"
        ".option pop; .size _start, . - _start\n"
        ".type set_action, @function\n"
        "set_action: li a7, 134\n"
        "        ecall\n"
        "        ret\n"
        ".size set_action, . - set_action");
#endif

int set_action(int number, const struct action *action, struct action *old, int sigset_size);

int *volatile bad_address = (int *)0x1000;
volatile int sink;

FRAME int victim(int value)
{
    *bad_address = value; /* at victim */
    return value;
}

FRAME int caller(int value)
{
    return victim(value + 1) + 1; /* at caller */
}

FRAME void on_fault(int number)
{
    sink = victim(number); /* at on_fault */
}

FRAME int main(void)
{
    static const struct action action = {
        on_fault, SA_SIGINFO | SA_NODEFER | SA_RESETHAND | SA_RESTORER, {RESTORER}};
    set_action(SIGSEGV, &action, 0, SIGSET_SIZE);
    return caller(1) + 1; /* at main */
}
