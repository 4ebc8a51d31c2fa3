/* Survives a fault, and is later interrupted by a timer at the same instruction and depth. With an
 * argument, it crashes in the handler of the fault. FORM is how the word is addressed. */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

#include "guest.h"

#ifndef FORM
#define FORM index
#endif

static sigjmp_buf recovered;
static volatile int words[4096];

static void recover(int number)
{
    siglongjmp(recovered, number);
}

static void give_up(int number)
{
    (void)number;
    __builtin_trap();
}

FRAME int await(const volatile int *array, long index)
{
    while (!array[FORM])
        ;
    return (int)index;
}

FRAME int main(int argc, char **argv)
{
    (void)argv;
    sigaction(
        SIGSEGV,
        &(struct sigaction){.sa_handler = argc > 1 ? give_up : recover, .sa_flags = SA_SIGINFO},
        NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);
    if (sigsetjmp(recovered, 1) == 0)
        await((int *)0x1000, 3000);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
    return await(words, 3000) + 1;
}
