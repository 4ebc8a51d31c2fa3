/* The everyday crashes whose stacks pass through the C library. */
#include <assert.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "guest.h"

int *volatile nowhere;
int (*volatile no_function)(int);
volatile int sink;

FRAME int fail_assertion(int value)
{
    assert(value < 0); /* at fail_assertion */
    return value;
}

FRAME int free_twice(int value)
{
    void *volatile block = malloc(value);
    free(block);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): that is the mishap */
    free(block); /* at free_twice */
    return value;
}

FRAME int compare(const void *left, const void *right)
{
    return *nowhere + *(const int *)left - *(const int *)right; /* at compare */
}

FRAME int sort(int value)
{
    int numbers[] = {value, 3, 1, 2};
    qsort(numbers, 4, sizeof numbers[0], compare); /* at sort */
    return numbers[0];
}

FRAME int call_null(int value)
{
    return no_function(value) + 1; /* at call_null */
}

FRAME void on_signal(int number)
{
    *nowhere = number; /* at on_signal */
    KEEP_LINE();
}

FRAME int send(int flags)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = flags}, NULL);
    return raise(SIGUSR1) + 1; /* at send */
}

FRAME int main(int argc, char **argv)
{
    if (strcmp(argv[1], "assert") == 0)
        sink = fail_assertion(argc); /* at main.assert */
    else if (strcmp(argv[1], "free") == 0)
        sink = free_twice(argc); /* at main.free */
    else if (strcmp(argv[1], "qsort") == 0)
        sink = sort(argc); /* at main.qsort */
    else if (strcmp(argv[1], "null") == 0)
        sink = call_null(argc); /* at main.null */
    else
        sink = send(strcmp(argv[1], "altstack") == 0 ? SA_ONSTACK | SA_SIGINFO : 0); /* at main */
    return 0;
}
