/* What a profiler may disturb or misjudge. The argument chooses; the status is 0 if all was well.
 */
#include "guest.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t ticks, strays, forever = 1;
static char block[16 << 20];

FRAME void spin(unsigned turns)
{
    for (volatile unsigned i = 0; i < turns; i++)
        ;
}

static bool has_time(void)
{
    return clock() < CLOCKS_PER_SEC * 2 / 5;
}

FRAME void *wait_here(void *unused)
{
    while (forever)
        pause();
    return unused;
}

FRAME void *wait_there(void *unused)
{
    while (forever)
        sleep(1000);
    return unused;
}

FRAME void early(const char *flag)
{
    while (access(flag, F_OK) != 0)
        usleep(20000);
}

FRAME void late(void)
{
    wait_here(NULL);
}

/* One of each three waits there. The first thread moves on once the file exists. */
static int wait_in_crowd(int count, const char *flag)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (int i = 0; i < count; i++)
        pthread_create(&thread, &small, i % 3 ? wait_here : wait_there, NULL);
    puts("waiting");
    fflush(stdout);
    early(flag);
    puts("late");
    fflush(stdout);
    late();
    return 1;
}

static void on_signal(int number)
{
    *(number == SIGPROF ? &ticks : &strays) += 1;
}

/* Counts the waits that were cut short, and the signals that nobody has sent. */
FRAME int wait_briefly(void)
{
    int failures = 0, set = epoll_create1(0);
    struct epoll_event event;
    for (int number = 1; number < SIGSYS; number++)
        signal(number, on_signal);
    for (int round = 0; round < 500; round++) {
        spin(10000);
        failures += epoll_wait(set, &event, 1, 1) != 0;
        spin(10000);
        failures += usleep(10) != 0;
        spin(10000);
        failures += poll(NULL, 0, 0) != 0;
    }
    return failures + strays != 0;
}

FRAME int block_everything(void)
{
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    while (has_time())
        spin(100000);
    return sigpending(&set) != 0 || sigismember(&set, SIGBUS) || sigismember(&set, SIGTRAP);
}

/* Each signal that it raises is handled once, among those of a fast timer. */
FRAME int take_signals(void)
{
    const struct timeval often = {.tv_usec = 500};
    int raised = 0;
    signal(SIGPROF, on_signal);
    signal(SIGBUS, on_signal);
    signal(SIGUSR1, on_signal);
    setitimer(ITIMER_PROF, &(struct itimerval){often, often}, NULL);
    for (; has_time(); raised++) {
        spin(20000);
        raise(raised % 2 ? SIGBUS : SIGUSR1);
    }
    return raised != strays || ticks == 0;
}

FRAME void *work_and_end(void *unused)
{
    spin(300000);
    return unused;
}

static int end_threads(void)
{
    enum { COUNT = 4 };
    pthread_t threads[COUNT];
    while (has_time()) {
        for (int i = 0; i < COUNT; i++)
            pthread_create(&threads[i], NULL, work_and_end, NULL);
        for (int i = 0; i < COUNT; i++)
            pthread_join(threads[i], NULL);
    }
    return 0;
}

/* Nearly all its time is the kernel's. It prints how many reads were cut short. */
FRAME int read_zeros(void)
{
    int zeros = open("/dev/zero", O_RDONLY), reads = 0, cut = 0;
    for (; has_time(); reads++)
        cut += read(zeros, block, sizeof block) != sizeof block;
    printf("%d %d\n", cut, reads);
    return 0;
}

/* Far deeper than the first copy of a stack. */
FRAME void descend(int depth)
{
    volatile char room[1000];
    room[0] = 0;
    if (depth > 0)
        descend(depth - 1);
    while (depth == 0 && has_time())
        spin(100000 + (unsigned)room[0]);
}

FRAME int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "crowd") == 0 && argc > 3)
        return wait_in_crowd((int)strtol(argv[2], NULL, 10), argv[3]);
    if (strcmp(mode, "waits") == 0)
        return wait_briefly();
    if (strcmp(mode, "blocks") == 0)
        return block_everything();
    if (strcmp(mode, "signals") == 0)
        return take_signals();
    if (strcmp(mode, "threads") == 0)
        return end_threads();
    if (strcmp(mode, "zeros") == 0)
        return read_zeros();
    descend(100);
    if (strcmp(mode, "exec") == 0)
        return execl("/bin/sh", "sh", "-c", "exit 5", NULL);
    return 0;
}
