/* Shared by the judge's programs. Each must take the same path in every run, and end with status 0.
 * Those that need no C library cannot count on libgcc either: no division and no floating point. */
#ifndef PROGRAM_H
#define PROGRAM_H

#include <stddef.h>

/* Only inlining is ruled out: clones, tail calls and shrink-wrapping are wanted. */
#define APART __attribute__((noinline))
#define COLD __attribute__((noinline, cold))
#define NO_RETURN __attribute__((noinline, noreturn))
#define COUNT(array) (sizeof(array) / sizeof *(array))

#ifdef __cplusplus
extern "C" {
#endif

void workload(void);
NO_RETURN void finish(void);

/* These are in another file, so the compiler can assume nothing about them. */
int opaque(int value);
void keep(long value);
void touch(const void *memory);

#ifdef __cplusplus
}
#endif

#endif
