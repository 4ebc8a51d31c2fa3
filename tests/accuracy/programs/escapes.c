/* longjmp, and functions that run inside exit. */
#include "program.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

static jmp_buf *handler;
static sigjmp_buf restart;

NO_RETURN static void fail(int code)
{
    longjmp(*handler, code);
}

APART static int descend(int depth, int code)
{
    char trail[depth * 8 + 8];
    trail[0] = (char)depth;
    touch(trail);
    if (depth > 0)
        return descend(depth - 1, code) + trail[0];
    if (code)
        fail(code);
    return 0;
}

static int compare_or_fail(const void *left, const void *right)
{
    int a = *(const int *)left, b = *(const int *)right;
    if (a < 0 || b < 0)
        fail(9);
    return a - b;
}

static void sort(int last)
{
    int values[] = {5, 3, 8, 1, last};
    qsort(values, COUNT(values), sizeof *values, compare_or_fail);
    keep(values[0]);
}

static void dive(int code)
{
    keep(descend(opaque(3), code));
}

APART static int attempt(void (*action)(int), int argument)
{
    jmp_buf here, *volatile outer = handler;
    handler = &here;
    int code = setjmp(here);
    if (code == 0)
        action(argument);
    handler = outer;
    return code;
}

static void farewell(void)
{
    char text[20];
    snprintf(text, sizeof text, "bye %d", attempt(dive, 1));
    puts(text);
}

NO_RETURN static void start_over(int round)
{
    keep(round);
    siglongjmp(restart, round + 1);
}

void workload(void)
{
    atexit(farewell);
    keep(attempt(dive, 0) + attempt(dive, 4) + attempt(sort, 2) + attempt(sort, -1));
    int round = sigsetjmp(restart, 1);
    if (round < 2)
        start_over(round);
    finish();
}
