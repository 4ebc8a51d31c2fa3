/* A program that checks itself for harm, until the file that is its first argument exists. It
 * writes "unharmed", or what is wrong, to the second. Its threads and its children all call
 * visited(). */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"

static atomic_int ending, faults;
static atomic_long visits, handled[NSIG];
static int acknowledgements[2];

FRAME void visited(void)
{
    visits++;
}

static void expect(int holds, const char *what, long value)
{
    if (!holds && faults++ < 10)
        printf("harmed: %s (%ld)\n", what, value);
}

/* The C library keeps these in its widest vector registers. */
static void *check_vectors(void *unused)
{
    static char source[256], copy[256];
    void *(*volatile fill)(void *, int, size_t) = memset;
    void *(*volatile move)(void *, const void *, size_t) = memcpy;
    int (*volatile compare)(const void *, const void *, size_t) = memcmp;
    for (unsigned long round = 0; !ending; round++) {
        size_t size = 1 + round % 251;
        fill(source, (char)round, size);
        move(copy, source, size);
        expect(compare(source, copy, size) == 0 && copy[size - 1] == (char)round, "vectors", 0);
        if (round % 20000 == 0)
            usleep(200);
    }
    return unused;
}

static void *visit(void *argument)
{
    visited();
    return argument;
}

static void *check_threads(void *unused)
{
    while (!ending) {
        pthread_t thread;
        void *result = NULL;
        if (pthread_create(&thread, NULL, visit, &result) == 0)
            pthread_join(thread, &result);
        expect(result == &result, "a thread's result", 0);
        usleep(2000);
    }
    return unused;
}

static void await_child(pid_t child, const char *what)
{
    int status = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        ;
    expect(status == 0, what, status);
}

static void *check_children(void *unused)
{
    while (!ending) {
        pid_t child = fork();
        if (child == 0) {
            visited();
            _exit(0);
        }
        await_child(child, "a forked child");
        child = vfork(); /* NOLINT: such a child shares the breakpoints */
        if (child == 0) {
            visited(); /* NOLINT */
            _exit(0);
        }
        await_child(child, "a vforked child");
        posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ);
        await_child(child, "a spawned child");
        usleep(3000);
    }
    return unused;
}

static void count(int number)
{
    int saved = errno;
    handled[number]++;
    if (number == SIGINT || number == SIGUSR1)
        expect(write(acknowledgements[1], "+", 1) == 1, "a descriptor", errno);
    errno = saved;
}

/* It sends a signal only when the last has been handled, so none merges with another. */
static void send_signals(const char *flag, int report)
{
    long rounds = 0;
    char answer;
    for (; access(flag, F_OK) != 0; rounds++) {
        for (int number = SIGINT; number; number = number == SIGINT ? SIGUSR1 : 0) {
            kill(getppid(), number);
            if (read(acknowledgements[0], &answer, 1) != 1)
                _exit(1);
        }
        usleep(1000);
    }
    _exit(write(report, &rounds, sizeof rounds) != sizeof rounds);
}

static long count_descriptors(void)
{
    long found = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        found++;
    return folder && closedir(folder) == 0 ? found : -1;
}

int main(int argc, char **argv)
{
    static void *(*const checks[])(void *) = {check_vectors, check_threads, check_children};
    static const int counted[] = {SIGINT, SIGUSR1, SIGHUP, SIGTERM, SIGPIPE};
    enum { CHECKS = sizeof checks / sizeof *checks };
    pthread_t threads[CHECKS];
    int report[2];
    long rounds = -1;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (argc != 3 || !freopen(argv[2], "w", stdout) || pipe(acknowledgements) != 0 ||
        pipe(report) != 0)
        return 2;
    setbuf(stdout, NULL);
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    pid_t sender = fork();
    for (size_t i = 0; sender != 0 && i < sizeof counted / sizeof *counted; i++)
        sigaction(counted[i], &(struct sigaction){.sa_handler = count, .sa_flags = SA_RESTART},
                  NULL);
    if (sender == 0) {
        signal(SIGINT, SIG_DFL);
        usleep(10000);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (sender == 0)
        send_signals(argv[1], report[1]);
    long descriptors = count_descriptors();
    for (int i = 0; i < CHECKS; i++)
        pthread_create(&threads[i], NULL, checks[i], NULL);
    printf("started %d\n", (int)sender);

    await_child(sender, "the child that sends signals");
    ending = 1;
    for (int i = 0; i < CHECKS; i++)
        pthread_join(threads[i], NULL);
    expect(!faults && read(report[0], &rounds, sizeof rounds) == sizeof rounds, "the report", 0);
    for (int number = 1; number < NSIG; number++)
        expect(handled[number] == (number == SIGINT || number == SIGUSR1 ? rounds : 0),
               strsignal(number), handled[number] - rounds);
    expect(count_descriptors() == descriptors, "descriptors", descriptors);
    puts(faults ? "ended" : "unharmed, and ended");
    return faults != 0;
}
