/* race DEPTH [THREADS [LIBRARY...]]: every thread goes DEPTH calls deep. The others park there, and
 * then the main thread faults, having first passed through each library. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "guest.h"

enum { THREAD_STACK = 256 << 10 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t arrival = PTHREAD_COND_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static int depth, parked;
int *volatile nowhere;

FRAME int fault(void)
{
    *nowhere = 1;
    return 0;
}

FRAME int park(void)
{
    pthread_mutex_lock(&lock);
    parked++;
    pthread_cond_signal(&arrival);
    return pthread_cond_wait(&never, &lock);
}

/* About 120 bytes a frame. */
FRAME int descend(int left, int (*last)(void))
{
    volatile int locals[24];
    locals[0] = left;
    return (left > 1 ? descend(left - 1, last) : last()) + locals[0];
}

FRAME void *work(void *unused)
{
    descend(depth, park);
    return unused;
}

FRAME int visit(char **libraries)
{
    if (!*libraries)
        return descend(depth, fault);
    int (*pass)(int (*)(char **), char **) = dlsym(dlopen(*libraries, RTLD_NOW), "pass");
    return pass(visit, libraries + 1);
}

FRAME int main(int argc, char **argv)
{
    depth = (int)strtol(argv[1], NULL, 10);
    long threads = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    pthread_mutex_lock(&lock);
    for (int started = 1; started < threads; started++) {
        pthread_t thread;
        if (pthread_create(&thread, &attributes, work, NULL) != 0)
            return 1;
        while (parked < started)
            pthread_cond_wait(&arrival, &lock);
    }
    return argc > 3 ? visit(argv + 3) : descend(depth, fault);
}
