/* Threads that all call trodden() until the file that is the argument exists. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "guest.h"

enum { THREADS = 4 };

static atomic_long steps;
static pthread_barrier_t start;

FRAME void trodden(void)
{
    steps++;
}

static void *run(void *unused)
{
    pthread_barrier_wait(&start);
    while (steps >= 0)
        trodden();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&thread, NULL, run, NULL);
    while (argc == 2 && access(argv[1], F_OK) != 0)
        usleep(10000);
    usleep(50000);
    return 0;
}
