/* causes [main] HOW: crashes in that way, and first prints the address that is to fault. A stack
 * overflows in a thread, unless it is to be the main one. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "guest.h"

enum { PAGE = 64 << 10, STACK = 256 << 10 };

struct record {
    char padding[40];
    int member;
};

static volatile int sink, zero;
static volatile unsigned seed = 1;
static const char *how;

static void *told(const volatile void *address)
{
    printf("%#lx\n", (unsigned long)address);
    fflush(stdout);
    return (void *)address;
}

static void *number(unsigned long value)
{
    return (void *)(value + (unsigned long)zero); /* NOLINT: a wild pointer is the point */
}

FRAME int read_member(const struct record *record)
{
    return record->member;
}

FRAME int read_byte(const volatile unsigned char *byte)
{
    return *byte; /* at read_byte */
}

FRAME int read_item(const int *items, long index)
{
    return items[index];
}

FRAME void write_byte(volatile char *byte)
{
    *byte = 1;
}

FRAME int jump(int (*function)(void))
{
    return function() + 1;
}

FRAME int pong(int depth);

INLINE int serve(int depth)
{
    return pong(depth + 1) + sink;
}

FRAME int ping(int depth)
{
    return zero ? 0 : serve(depth) + sink;
}

FRAME int pong(int depth)
{
    return ping(depth + 1) + sink;
}

FRAME int wander(void)
{
    seed = seed * 1103515245 + 12345;
    if (zero)
        return 0;
    if (seed >> 16 & 1)
        return wander() + sink;
    sink = 1;
    return wander() * sink;
}

FRAME int hoard(void)
{
    volatile char room[5000];
    for (size_t i = 0; i < sizeof room; i += 100)
        room[i] = 0;
    return zero ? 0 : hoard() + room[0];
}

/* It runs off the end of its stack, which is nearly empty. */
FRAME int stray(long step)
{
    volatile char room[16] = {0};
    for (volatile char *at = room;; at += step)
        sink += read_byte((volatile unsigned char *)at);
}

static void give_up(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    abort();
}

static void handle_on_another_stack(void)
{
    struct sigaction action = {.sa_sigaction = give_up, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaltstack(&(stack_t){.ss_sp = malloc(STACK), .ss_size = STACK}, NULL);
    sigaction(SIGSEGV, &action, NULL);
}

FRAME void *load_config(void *unused)
{
    if (strcmp(how, "handled") == 0)
        handle_on_another_stack();
    if (strcmp(how, "wander") == 0)
        sink = wander();
    else if (strcmp(how, "hoard") == 0)
        sink = hoard();
    else if (strcmp(how, "underrun") == 0 || strcmp(how, "overrun") == 0)
        sink = stray(*how == 'u' ? -512 : 512);
    else
        sink = ping(0);
    return unused;
}

/* A small stack between two holes, so that it overflows soon. */
static void run_on_small_stack(void)
{
    char *area = mmap(NULL, STACK + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_t thread;
    mprotect(area + PAGE, STACK, PROT_READ | PROT_WRITE);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, area + PAGE, STACK);
    pthread_create(&thread, &attributes, load_config, NULL);
    pthread_join(thread, NULL);
}

FRAME int main(int argc, char **argv)
{
    how = argv[argc - 1];
    if (strcmp(how, "member") == 0)
        told(number(40)), sink = read_member(number(0));
    else if (strcmp(how, "small") == 0)
        sink = read_byte(told(number(24)));
    else if (strcmp(how, "wild") == 0)
        told(number(0x7000000c)), sink = read_item(number(0x70000000), 3);
    else if (strcmp(how, "literal") == 0)
        write_byte(told("constant"));
    else if (strcmp(how, "jump") == 0)
        sink = jump((int (*)(void))(unsigned long)zero); /* NOLINT */
    else if (strcmp(how, "raise") == 0)
        raise(SIGSEGV);
    else if (strcmp(how, "divide") == 0)
        sink = argc / zero;
    else if (strcmp(argv[1], "main") == 0)
        load_config(NULL);
    else
        run_on_small_stack();
    return 0;
}
