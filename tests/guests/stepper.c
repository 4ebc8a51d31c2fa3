/* Lines to step through. The argument names a scene; firmware plays them all. */
#include "guest.h"

volatile int sink, rounds = 200000;

INLINE int twice(int value)
{
    sink = value;    /* at twice */
    return sink * 2; /* at twice.end */
}

FRAME int leaf(int value)
{                    /* at leaf.brace */
    sink = value;    /* at leaf */
    return sink + 1; /* at leaf.end */
}

FRAME int slow(void)
{
    for (int i = 0; i < rounds; i++)
        sink = i;
    return sink;
}

/* clang-format off */
FRAME void plain(void)
{
    sink = 1; /* at plain */
    /* at plain.blank */

    sink = leaf(sink); /* at plain.call */
    sink = slow(); /* at plain.slow */
    for (int i = 0; i < rounds; i++) sink = i; /* at plain.loop */
    sink = 2; /* at plain.end */
}
/* clang-format on */

FRAME void inlining(void)
{
    sink = 3;        /* at inlining */
    sink = twice(4); /* at inlining.first */
    sink = twice(5); /* at inlining.second */
    sink = 6;        /* at inlining.end */
}

FRAME void descend(int depth)
{
    if (depth == 0)
        return;
    sink = depth;       /* at descend */
    descend(depth - 1); /* at descend.call */
    sink = depth;       /* at descend.end */
}

FRAME void choose(int which)
{
    switch (which) { /* at choose */
    case 0:
        sink = 11;
        break;
    case 1:
        sink += 12;
        break;
    case 2:
        sink -= 13;
        break;
    case 3:
        sink ^= 14; /* at choose.taken */
        break;
    case 4:
        sink |= 15;
        break;
    case 5:
        sink &= 16;
        break;
    }
}

__attribute__((noinline)) int jumper(int value)
{
    return leaf(value + sink); /* at jumper */
}

FRAME void tail(void)
{
    sink = jumper(sink); /* at tail */
    sink = 7;            /* at tail.end */
}

FRAME void play(void)
{
    plain();
    inlining();
    descend(5);
    choose(rounds & 1 ? 0 : 3);
    tail();
}

#if __STDC_HOSTED__
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

static jmp_buf inner, outer;
static volatile int ticks, turn, is_done;
static int *volatile nowhere;
int stepper_library(int value) __attribute__((weak));

FRAME static int compare(const void *one, const void *other)
{
    return *(const int *)one - *(const int *)other; /* at compare */
}

FRAME static void library(void)
{
    int numbers[] = {2, 1};
    sink = getppid();                            /* at library */
    sink = stepper_library(sink);                /* at library.own */
    qsort(numbers, 2, sizeof *numbers, compare); /* at library.sort */
    sink = numbers[0];                           /* at library.end */
}

FRAME static void leap_within(void)
{
    if (!setjmp(inner))
        longjmp(inner, 1);
}

FRAME static void leap_out(void)
{
    longjmp(outer, 1);
}

FRAME static void leaper(void)
{
    leap_within(); /* at leaper */
    leap_out();    /* at leaper.out */
    sink = 8;
}

FRAME static void leaps(void)
{
    if (!setjmp(outer)) /* at leaps */
        leaper();
    sink = 9; /* at leaps.end */
}

static void tick(int signal)
{
    ticks += signal;
}

static void tick_again(int signal)
{
    if (signal == SIGALRM && ++ticks < 20)
        ualarm(1000, 0); /* NOLINT: it is one system call */
}

/* clang-format off */
FRAME static void signals(void)
{
    signal(SIGALRM, tick);
    signal(SIGUSR1, tick);
    raise(SIGUSR1); /* at signals */
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1}, NULL); /* at signals.timer */
    while (ticks != SIGUSR1 + SIGALRM) continue; /* at signals.wait */
    sink = 10; /* at signals.end */
}

FRAME static void timer(void)
{
    signal(SIGALRM, tick_again);
    while (ticks < 20) if (!turn) turn = 1, ualarm(1000, 0); /* at timer */
    sink = 12; /* at timer.end */
}

/* The first thread cannot finish a line unless the other has been through the same code. */
FRAME static void hand_over(int is_first)
{
    if (is_first) for (turn = 1; turn;) continue;
}

FRAME static void shared(int is_first)
{
    hand_over(is_first); /* at shared */
    sink = 11; /* at shared.end */
}

static void *second_thread(void *unused)
{
    while (!is_done) {
        if (turn) shared(0), turn = 0;
        usleep(100);
    }
    return unused;
}

FRAME static void threads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, second_thread, NULL);
    for (turn = 1; turn;) continue; /* at threads */
    shared(1); /* at threads.call */
    is_done = 1;
    pthread_join(thread, NULL);
}
/* clang-format on */

FRAME static void crash(void)
{
    sink = *nowhere; /* at crash */
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"play", play},       {"library", library}, {"leaps", leaps},
                  {"signals", signals}, {"threads", threads}, {"timer", timer},
                  {"crash", crash}};
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        if (argc > 1 && strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].play();
    }
    return 0;
}
#endif
