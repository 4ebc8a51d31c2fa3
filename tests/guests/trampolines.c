/* A handler returns into a copy of a trampoline that some kernel or emulator has, and crashes
 * first. CODE is that trampoline's instructions. On PowerPC, GAP is the distance from the handler's
 * stack pointer to its ucontext instead. */
#include <signal.h>

#include "guest.h"

#define TEXT(...) #__VA_ARGS__
#define EXPANDED(...) TEXT(__VA_ARGS__)

/* As in a vDSO, a table says that it is a signal frame, and nothing more. */
#define TRAMPOLINE ".balign 4\n1: .cfi_startproc\n.cfi_signal_frame\n" CODE "\n.cfi_endproc\n"
#define SHIM(code) __asm__(".text\n.balign 4\n.type shim, %function\nshim:\n" code)

#if defined(__riscv)
SHIM("lla ra, 1f\n tail handler\n" TRAMPOLINE);
#elif defined(__aarch64__)
SHIM("adr x30, 1f\n b handler\n" TRAMPOLINE);
#elif defined(__thumb__)
__asm__(".syntax unified\n.thumb");
SHIM("adr lr, 1f\n orr lr, #1\n b handler\n" TRAMPOLINE);
#elif defined(__arm__)
SHIM("adr lr, 1f\n b handler\n" TRAMPOLINE);
#elif defined(__powerpc64__)
SHIM("ld 0, 0(1)\n addi 1, 5, -" EXPANDED(GAP) "\n std 0, 0(1)\n"
                                               "addi 12, 12, handler - shim\n mtctr 12\n bctr");
#elif defined(__x86_64__) && defined(CODE)
SHIM("lea 1f(%rip), %rax\n mov %rax, (%rsp)\n jmp handler\n" TRAMPOLINE);
#endif

void shim(int number, siginfo_t *info, void *context);
int *volatile bad_address;

FRAME __attribute__((used)) void handler(int number)
{
    *bad_address = number; /* at handler */
}

FRAME int interrupted(void)
{
    return raise(SIGUSR1) + 1; /* at interrupted */
}

FRAME int main(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = shim, .sa_flags = SA_SIGINFO}, 0);
    return interrupted() + 1; /* at main */
}
