/* A PIE against the shared C library: PLT stubs, lazy binding, and calls back into the program. */
#include "program.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static _Thread_local int calls;
static double *values;

enum { VALUE_COUNT = 6 };

static void fill(void)
{
    values = calloc(VALUE_COUNT, sizeof *values);
    for (int i = 0; i < VALUE_COUNT; i++)
        values[i] = cosf(opaque(i) * 1.3);
}

static int by_size(const void *left, const void *right)
{
    double a = fabs(*(const double *)left), b = fabs(*(const double *)right);
    calls++;
    return (a > b) - (a < b);
}

APART static size_t length(const char *text)
{
    return strlen(text);
}

APART static char *shout(const char *text)
{
    char *copy = malloc(length(text) + 1), *to = copy;
    do
        *to++ = (char)toupper((unsigned char)*text);
    while (*text++);
    return copy;
}

APART static int report(int round)
{
    char text[64];
    pthread_mutex_lock(&lock);
    qsort(values, VALUE_COUNT, sizeof *values, by_size);
    snprintf(text, sizeof text, "%.4f after %d calls", values[round], calls);
    errno = 0;
    keep((long)strtod(text, NULL) + errno);
    char *loud = shout(text);
    puts(loud);
    free(loud);
    return pthread_mutex_unlock(&lock);
}

void workload(void)
{
    pthread_once(&once, fill);
    keep(report(opaque(0)));
    keep(report(opaque(1)));
    free(values);
}
