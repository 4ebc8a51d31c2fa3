/* Leaves a coroutine suspended, prints the context that it saved, and faults. */
#define _GNU_SOURCE
#include <stdio.h>
#include <ucontext.h>

#include "guest.h"

int *volatile nowhere;
static ucontext_t scheduler, coroutine;
static char stack[1 << 16];

FRAME int yield(void)
{
    return swapcontext(&coroutine, &scheduler) + 1; /* at yield */
}

FRAME int produce(void)
{
    return yield() + 1; /* at produce */
}

FRAME void body(void)
{
    *nowhere = produce(); /* at body */
}

static void show(const char *name, unsigned long value)
{
    printf("%s=%#lx\n", name, value);
}

static void show_context(const mcontext_t *saved)
{
#if defined(__x86_64__)
    show("rip", saved->gregs[REG_RIP]);
    show("rsp", saved->gregs[REG_RSP]);
    show("rbp", saved->gregs[REG_RBP]);
#elif defined(__aarch64__)
    show("x30", saved->regs[1]); /* glibc resumes at a stub of its own, which returns through x1 */
    show("sp", saved->sp);
    show("x29", saved->regs[29]);
#elif defined(__arm__)
    show("lr", saved->arm_lr);
    show("sp", saved->arm_sp);
#elif defined(__s390x__)
    show("r14", saved->gregs[14]);
    show("r15", saved->gregs[15]);
#endif
    fflush(stdout);
}

FRAME int main(void)
{
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&coroutine, body, 0);
    swapcontext(&scheduler, &coroutine);
    show_context(&coroutine.uc_mcontext);
    return *nowhere;
}
