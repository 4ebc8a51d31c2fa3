/* Stacks that only instruction analysis can give, or that nothing can. */
#include "guest.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static int *volatile nowhere;
static volatile int sink;

FRAME int note(int value)
{
    return sink += value;
}

FRAME int fault(void)
{
    *nowhere = 1; /* at fault */
    KEEP_LINE();
    return sink;
}

/* clang saves no return address in these. */
FRAME __attribute__((noreturn)) void panic(void)
{
    note(1);
    for (;;)
        fault(); /* at panic */
}

FRAME __attribute__((noreturn)) void panic_twice(int why)
{
    note(why);
    for (;;)
        fault(); /* at panic_twice */
}

FRAME int check(int value)
{
    if (note(value) > 0)
        panic(); /* at check */
    return 0;
}

FRAME int check_twice(int value)
{
    if (note(value) > 0)
        panic_twice(1);
    if (note(value + 1) > 7) {
        sink = 9;
        panic_twice(sink);
    }
    return 0;
}

FRAME int endless(int depth)
{
    volatile int locals[8];
    locals[0] = depth;
    return (nowhere ? 0 : endless(depth + 1)) + locals[0]; /* at endless */
}

/* It touches no global, so a copy of it runs anywhere. */
FRAME __attribute__((section("copied"))) int relay(int (*next)(void))
{
    volatile int locals[16];
    locals[0] = 1;
    return next() + locals[0];
}

FRAME int through_copy(void)
{
    extern char __start_copied[], __stop_copied[];
    size_t size = (size_t)(__stop_copied - __start_copied);
    char *copy =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, __start_copied, size);
    __builtin___clear_cache(copy, copy + size);
    int (*copied)(int (*)(void)) =
        (int (*)(int (*)(void)))(copy + ((char *)relay - __start_copied));
    return copied(fault) + 1; /* at through_copy */
}

FRAME int main(int argc, char **argv)
{
    if (strcmp(argv[1], "panic") == 0)
        sink = check(argc); /* at main.panic */
    else if (strcmp(argv[1], "twice") == 0)
        sink = check_twice(argc);
    else if (strcmp(argv[1], "endless") == 0)
        sink = endless(argc); /* at main.endless */
    else
        sink = through_copy(); /* at main.copy */
    return 0;
}
