/* A process of a Linux guest. Its argument is its name, and says how it hangs or keeps busy. */
#define _GNU_SOURCE
#include "../guest.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t barrier;
static volatile unsigned long turns;

static void tell_init(void)
{
    close(3);
}

FRAME static void take_both(size_t first)
{
    pthread_mutex_lock(&locks[first]);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&locks[!first]); /* at take_both */
}

FRAME static void *contend(void *is_right)
{
    prctl(PR_SET_NAME, is_right ? "right" : "left");
    take_both(is_right != NULL); /* at contend */
    return NULL;
}

FRAME static void deadlock(void)
{
    pthread_t left, right;
    pthread_barrier_init(&barrier, NULL, 3);
    pthread_create(&left, NULL, contend, NULL);
    pthread_create(&right, NULL, contend, locks);
    pthread_barrier_wait(&barrier);
    tell_init();
    pthread_join(left, NULL); /* at deadlock */
}

FRAME static void rest(int ignored)
{
    (void)ignored;
    tell_init();
    pause(); /* at rest */
}

/* The first reader of a terminal sleeps with a mutex of the kernel's, and the second waits for it.
 */
FRAME static void read_terminal(void)
{
    char byte;
    int terminal = open("/dev/ptmx", O_RDWR);
    fork();
    tell_init();
    turns += (unsigned long)read(terminal, &byte, 1); /* at read_terminal */
}

FRAME static void *idle(void *unused)
{
    pthread_barrier_wait(&barrier);
    pause();
    return unused;
}

static void start_crowd(unsigned count)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, (size_t)PTHREAD_STACK_MIN);
    pthread_barrier_init(&barrier, NULL, count + 1);
    for (unsigned i = 0; i < count; i++)
        pthread_create(&thread, &small, idle, NULL);
    pthread_barrier_wait(&barrier);
}

/* It gives its callers' pages back, as if they were swapped out. */
FRAME static void forget(char *outer)
{
    volatile char distance[1 << 18];
    uintptr_t page = (uintptr_t)getpagesize();
    distance[0] = (char)madvise(outer - (uintptr_t)outer % page - page, 4 * page, MADV_DONTNEED);
    rest(distance[0]);
}

/* The first process of a namespace cannot exit until its others have been waited for. */
static void hinder_exit(void)
{
    unshare(CLONE_NEWPID);
    int ends[2];
    char byte;
    if (pipe(ends) == 0 && fork() == 0) {
        prctl(PR_SET_NAME, "leaver");
        close(ends[1]);
        _exit((int)read(ends[0], &byte, 1));
    }
    if (fork() == 0)
        _exit(0);
    close(ends[1]);
}

FRAME static void spin(void)
{
    tell_init();
    for (;;)
        turns++;
}

FRAME static void call_kernel(void)
{
    static char bytes[1 << 14];
    int zeros = open("/dev/zero", O_RDONLY);
    tell_init();
    for (;;)
        turns += (unsigned long)read(zeros, bytes, sizeof bytes);
}

FRAME int main(int count, char **arguments)
{
    const char *role = arguments[1];
    prctl(PR_SET_NAME, role);
    if (strcmp(role, "deadlock") == 0 || strcmp(role, "contained") == 0)
        deadlock(); /* at main.deadlock */
    else if (strcmp(role, "terminal") == 0)
        read_terminal(); /* at main.terminal */
    else if (strcmp(role, "forgetful") == 0)
        forget((char *)&role);
    else if (strcmp(role, "hinderer") == 0)
        hinder_exit();
    else if (strcmp(role, "spin") == 0)
        spin();
    else if (strcmp(role, "calls") == 0)
        call_kernel();
    else if (strcmp(role, "crowd") == 0 && count > 2)
        start_crowd((unsigned)atoi(arguments[2]));
    else if (strcmp(role, "zombie") == 0 && fork() == 0)
        return 0;
    else if (strcmp(role, "handler") == 0 && signal(SIGUSR1, rest) != SIG_ERR)
        raise(SIGUSR1); /* at main.handler */
    rest(0);            /* at main.rest */
    return 1;
}
