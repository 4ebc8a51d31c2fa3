/* Takes signals. The arguments are a scene, and "rt" if its handler is to ask for a siginfo. */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "guest.h"

/* qemu-x86_64 7.2 enters a handler with a stack that is not aligned. */
#ifdef __x86_64__
#define HANDLER FRAME __attribute__((force_align_arg_pointer))
#else
#define HANDLER FRAME
#endif

int *volatile bad_address = (int *)0x1000; /* s390x reports only the page */
volatile int sink, nesting;
static char alternate_stack[1 << 16];
static sigjmp_buf recovered;

FRAME int victim(int value)
{
    *bad_address = value; /* at victim */
    KEEP_LINE();
    return value;
}

FRAME int caller(int value)
{
    return victim(value + 1) + 1; /* at caller */
}

FRAME void inside(void)
{
    sink++;
}

HANDLER void on_fault(int number)
{
    if (nesting-- > 0)
        sink = victim(number); /* at on_fault.again */
    inside();
    sink++;
}

HANDLER void recover(int number)
{
    siglongjmp(recovered, number);
}

static void install(int number, void (*handler)(int), int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags | SA_NODEFER};
    sigaction(number, &action, NULL);
}

FRAME int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "fault";
    int flags = argc > 2 && strcmp(argv[2], "rt") == 0 ? SA_SIGINFO : 0;

    if (strcmp(scene, "nested") == 0 || strcmp(scene, "stale") == 0) {
        sigaltstack(&(stack_t){.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack}, NULL);
        flags |= SA_ONSTACK;
        nesting = strcmp(scene, "nested") == 0;
    }
    if (strcmp(scene, "stale") == 0) {
        /* The next frame will lie just where this fault's did. */
        install(SIGSEGV, recover, SA_SIGINFO | SA_ONSTACK);
        if (sigsetjmp(recovered, 1) == 0)
            sink = caller(argc);
    }
    install(SIGSEGV, on_fault, flags);
    install(SIGUSR1, on_fault, flags);
    if (strcmp(scene, "stale") == 0 || strcmp(scene, "raise") == 0)
        return raise(SIGUSR1) + 1;
    return caller(argc) + 1; /* at main */
}
