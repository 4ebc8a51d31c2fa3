/* Dies in its third thread while the others block or spin. Arguments: "handler" aborts in a handler
 * of the fault, and a number is the mebibytes of heap to take first. */
#include "guest.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STACK_SIZE = 256 << 10 };

static atomic_int arrived;
static volatile int is_spinning;
static int *volatile nowhere;
static char *volatile ballast;

#ifdef OTHER_BUILD
FRAME int newcomer(int number)
{
    return number * getpid() + getppid();
}
#endif

FRAME static void block(void)
{
    arrived++;
    pause(); /* at block */
}

FRAME static void *blocker(void *unused)
{
    block(); /* at blocker */
    return unused;
}

FRAME static void spin(void)
{
    for (;;)
        is_spinning = 1;
}

FRAME static void *spinner(void *unused)
{
    spin(); /* at spinner */
    return unused;
}

FRAME static void handler(int number)
{
    (void)number;
    abort(); /* at handler */
}

FRAME static void fault(void)
{
    *nowhere = 1; /* at fault */
    KEEP_LINE();
}

FRAME static void *crasher(void *unused)
{
    while (arrived < 2 || !is_spinning)
        usleep(1000);
    usleep(50000); /* for the others to get from there into the kernel */
    fault();       /* at crasher */
    return unused;
}

int main(int count, char **words)
{
    void *(*const starts[])(void *) = {blocker, crasher, spinner};
    pthread_attr_t attributes;
    pthread_t thread;
    if (count > 1 && strcmp(words[1], "handler") == 0) {
        signal(SIGSEGV, handler);
    } else if (count > 1) {
        size_t size = strtoul(words[1], NULL, 10) << 20;
        ballast = malloc(size);
        for (size_t i = 0; i < size; i += 1 << 20)
            ballast[i] = 1;
    }
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        pthread_create(&thread, &attributes, starts[i], NULL);
    block(); /* at main */
    return arrived;
}
