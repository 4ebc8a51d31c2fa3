/* Starts two threads that call functions for ever and one that sleeps, all with every signal
 * blocked. Then it takes the steps that its arguments name. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"

/* A page that may only be read, which nothing but the fault itself tells. */
#define SEALED ((char *)0x30000000)

int *volatile nowhere = (int *)(SEALED + 0x18);
volatile int sink, forever = 1;
static volatile char arrived[3];
static pthread_barrier_t together;

/* Frames of two sizes, so that one's pc does not fit the other's stack pointer. */
FRAME int small(int value)
{
    return sink = value;
}

FRAME int large(int value)
{
    volatile int room[40];
    room[value & 31] = value;
    return small(room[value & 31]) + 1;
}

FRAME int spin(long index)
{
    arrived[index] = 1;
    while (forever)
        sink = large(small(sink));
    return 0;
}

FRAME int doze(long index)
{
    arrived[index] = 1;
    while (forever)
        sleep(1000);
    return 0;
}

/* Deeper than SPARC has windows. */
FRAME int descend(int depth, long index)
{
    return depth ? descend(depth - 1, index) + 1 : (index < 2 ? spin : doze)(index) + 2;
}

FRAME void *work(void *place)
{
    long index = (char *)place - arrived;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_NAME, index < 2 ? "spinner" : "sleeper");
    sink = descend(9, index);
    return NULL;
}

FRAME int fault(double ratio, int count)
{
    *nowhere = count; /* at fault */
    KEEP_LINE();
    return ratio > count;
}

FRAME void *collide(void *unused)
{
    pthread_barrier_wait(&together);
    sink = fault(0, 0); /* at collide */
    return unused;
}

FRAME void *fork_and_fault(void *unused)
{
    int status;
    if (fork() == 0)
        sink = fault(0, 0); /* at fork_and_fault */
    wait(&status);
    exit(WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    return unused;
}

FRAME int hang(void)
{
    (void)!write(STDOUT_FILENO, "hanging\n", 8);
    while (forever)
        sink++;
    return 0;
}

FRAME void *outlive_main(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    sink = hang();
    return NULL;
}

/* Everything above main's frame, as a copy that runs off a buffer does. */
FRAME void *wipe(char **argv, char **environment)
{
    while (*environment)
        environment++;
    return memset(argv, 'A', (size_t)((char *)(environment + 64) - (char *)argv));
}

static void die_of(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void start(int count, void *(*body)(void *), void *argument)
{
    for (pthread_t thread; count > 0; count--)
        pthread_create(&thread, NULL, body, argument);
}

FRAME int main(int argc, char **argv)
{
    sigset_t all;
    sigfillset(&all);
    if (mmap(SEALED, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != SEALED)
        return 1;
    for (int i = 0; i < 3; i++)
        start(1, work, (char *)&arrived[i]);
    while (!arrived[0] || !arrived[1] || !arrived[2])
        usleep(1000);
    for (int i = 1; i < argc; i++) {
        const char *step = argv[i];
#define IS(word) (strcmp(step, word) == 0)
        if (IS("block"))
            pthread_sigmask(SIG_BLOCK, &all, NULL);
        if (IS("reraise"))
            sysv_signal(atoi(argv[++i]), die_of);
        if (IS("hide"))
            prctl(PR_SET_DUMPABLE, 0);
        if (IS("fault") || (IS("wipe") && wipe(argv, environ)))
            sink = fault(argc + 0.25, 7); /* at main.fault */
        if (IS("hang"))
            sink = hang(); /* at main.hang */
        if (IS("collide") && pthread_barrier_init(&together, NULL, 4) == 0)
            start(4, collide, NULL);
        if (IS("fork"))
            start(1, fork_and_fault, NULL);
        if (IS("leave")) {
            static pthread_t self;
            self = pthread_self();
            start(1, outlive_main, &self);
            pthread_exit(NULL);
        }
    }
    for (;;)
        pause();
}
