/* Ends in the way that its first argument names. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "guest.h"

int *volatile nowhere;
int (*volatile no_function)(int);
volatile int sink;

FRAME int third(int value)
{
    *nowhere = value; /* at third */
    KEEP_LINE();
    return value;
}

FRAME int second(int value)
{
    return third(value + 1) + 1; /* at second */
}

FRAME int first(int value)
{
    return second(value + 1) + 1; /* at first */
}

/* Faults in a function that is no leaf, and so has a whole frame. */
FRAME int framed(int depth)
{
    if (depth > 0)
        return framed(depth - 1) + 1;
    *nowhere = depth;
    return 0;
}

FRAME int compare(const void *left, const void *right)
{
    *nowhere = 1; /* at compare */
    return *(const int *)left - *(const int *)right;
}

FRAME int sort(int value)
{
    int numbers[] = {value, 3, 1, 2};
    qsort(numbers, 4, sizeof numbers[0], compare); /* at sort */
    return numbers[0];
}

FRAME int call_null(int value)
{
    return no_function(value) + 1; /* at call_null */
}

INLINE int inner(int value)
{
    return third(value) + 2; /* at inner */
}

INLINE int outer(int value)
{
    return inner(value + 1) * 3; /* at outer */
}

FRAME int inlines(int value)
{
    return outer(value + 1) + 1; /* at inlines */
}

/* About 120 bytes a frame. */
FRAME int recurse(int depth)
{
    volatile int locals[24];
    locals[0] = depth;
    if (depth <= 1)
        return third(depth) + locals[0];   /* at recurse.last */
    return recurse(depth - 1) + locals[0]; /* at recurse */
}

FRAME int give_up(void)
{
    abort(); /* at give_up */
}

FRAME int spin(void)
{
    ALLOW_ATTACH();
    puts("spinning");
    fflush(stdout);
    for (;;)
        sink++;
}

FRAME int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "deep";
    int number = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;

    if (strcmp(how, "deep") == 0)
        sink = first(argc); /* at main.deep */
    else if (strcmp(how, "framed") == 0)
        sink = framed(number);
    else if (strcmp(how, "qsort") == 0)
        sink = sort(argc); /* at main.qsort */
    else if (strcmp(how, "null") == 0)
        sink = call_null(argc); /* at main.null */
    else if (strcmp(how, "inline") == 0)
        sink = inlines(argc); /* at main.inline */
    else if (strcmp(how, "recurse") == 0)
        sink = recurse(number); /* at main.recurse */
    else if (strcmp(how, "abort") == 0)
        sink = give_up(); /* at main.abort */
    else if (strcmp(how, "spin") == 0)
        sink = spin(); /* at main.spin */
    puts("finished");
    return number;
}
