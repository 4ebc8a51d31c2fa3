/* Parks 31 threads, each one call deeper than the last. Then the main thread faults, or with the
 * argument "wait", goes on until its input ends. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "guest.h"

#ifndef WORKERS
#define WORKERS 31
#endif

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t arrival = PTHREAD_COND_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static int parked;
int *volatile nowhere;

FRAME int park(void)
{
    pthread_mutex_lock(&lock);
    parked++;
    pthread_cond_signal(&arrival);
    return pthread_cond_wait(&never, &lock); /* at park */
}

FRAME int descend(int depth)
{
    if (depth == 0)
        return park() + 1;         /* at descend.last */
    return descend(depth - 1) + 2; /* at descend */
}

FRAME void *work(void *argument)
{
    int depth = *(int *)argument;
    char name[32];

    snprintf(name, sizeof name, "worker-%d", depth);
    prctl(PR_SET_NAME, name);
    descend(depth); /* at work */
    return NULL;
}

FRAME int fault(void)
{
    *nowhere = 1; /* at fault */
    KEEP_LINE();
    return 0;
}

FRAME int main(int argc, char **argv)
{
    ALLOW_ATTACH();
    pthread_mutex_lock(&lock);
    for (int depth = 0; depth < WORKERS; depth++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, work, &depth) != 0)
            return 1;
        while (parked <= depth)
            pthread_cond_wait(&arrival, &lock);
    }
    if (argc < 2 || strcmp(argv[1], "wait") != 0)
        return fault(); /* at main.fault */

    puts("parked");
    fflush(stdout);
    return getchar() == EOF ? 0 : 1;
}
