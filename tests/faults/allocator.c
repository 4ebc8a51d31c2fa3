/* Linked into a copy of farstack, this makes one allocation fail, be it ours or a library's.
 *
 * FAIL_ALLOCATION is its number, from 1. ALLOCATION_REPORT names a file, which gets the line
 * "failed" and the callers when that happens, and the count at the exit. An allocation has a number
 * only the first two times that its chain of callers is seen, since further turns of a loop test
 * nothing new. */
#define _GNU_SOURCE /* NOLINT: for dladdr() */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

/* The loader allocates before a sanitizer is ready. */
#define EARLY __attribute__((no_sanitize("address", "undefined")))

/* What malloc() would have been: ASan's if it is there, else the C library's. */
__attribute__((weak)) void *asan_malloc(size_t size) __asm__("__interceptor_malloc");
__attribute__((weak)) void *asan_calloc(size_t count, size_t size) __asm__("__interceptor_calloc");
__attribute__((weak)) void *asan_realloc(void *old, size_t size) __asm__("__interceptor_realloc");
void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *libc_realloc(void *old, size_t size) __asm__("__libc_realloc");

enum { CHAIN_DEPTH = 8, CHAIN_SLOTS = 1 << 20, TURNS = 2 };

static atomic_uchar visits[CHAIN_SLOTS];
static atomic_long numbered;
static long doomed;
static int report = -1;

struct chain {
    uint64_t hash;
    int depth;
    void *callers[CHAIN_DEPTH];
};

static _Unwind_Reason_Code add_caller(struct _Unwind_Context *frame, void *argument)
{
    struct chain *chain = argument;
    /* Only the low bits of an address are the same in every run. */
    chain->hash = (chain->hash + (_Unwind_GetIP(frame) & 0xfff)) * UINT64_C(0x9e3779b97f4a7c15);
    chain->callers[chain->depth] = (void *)_Unwind_GetIP(frame); /* NOLINT: it is a pointer */
    return ++chain->depth < CHAIN_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* libdw checks the blocks of its pools, of about a page, but not its small hash tables. ASan dies
 * if it cannot ask for a new thread's stack. */
static bool is_spared(const struct chain *chain, size_t size)
{
    Dl_info caller;
    for (int i = 0; i < chain->depth && size < 4000; i++) {
        if (dladdr(chain->callers[i], &caller) &&
            (strstr(caller.dli_fname, "/libdw") ||
             (caller.dli_sname && strcmp(caller.dli_sname, "pthread_getattr_np") == 0)))
            return true;
    }
    return false;
}

static bool is_doomed(size_t size)
{
    struct chain chain = {0};
    _Unwind_Backtrace(add_caller, &chain);
    atomic_uchar *seen = &visits[(chain.hash >> 32) % CHAIN_SLOTS];
    if (*seen >= TURNS || (*seen)++ >= TURNS || is_spared(&chain, size) || ++numbered != doomed)
        return false;
    dprintf(report, "failed\n");
    backtrace_symbols_fd(chain.callers, chain.depth, report);
    return true;
}

EARLY static bool fails(size_t size)
{
    if (report < 0 || (doomed && numbered >= doomed) || !is_doomed(size))
        return false;
    errno = ENOMEM;
    return true;
}

__attribute__((constructor)) static void begin(void)
{
    const char *number = getenv("FAIL_ALLOCATION"), *path = getenv("ALLOCATION_REPORT");
    doomed = number ? strtol(number, NULL, 10) : 0;
    report = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
}

__attribute__((destructor)) static void end(void)
{
    int file = report;
    report = -1;
    dprintf(file, "%ld\n", (long)numbered);
}

/* `run` ends by sending itself its program's signal, and then no destructor is called. */
int kill(pid_t process, int number) /* NOLINT: the C library's names are reserved */
{
    if (process == getpid())
        end();
    return (int)syscall(SYS_kill, process, number);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
EARLY void *malloc(size_t size)
{
    return fails(size) ? NULL : (asan_malloc ? asan_malloc : libc_malloc)(size);
}

EARLY void *calloc(size_t count, size_t size)
{
    return fails(count * size) ? NULL : (asan_calloc ? asan_calloc : libc_calloc)(count, size);
}

EARLY void *realloc(void *old, size_t size)
{
    return size > 0 && fails(size) ? NULL : (asan_realloc ? asan_realloc : libc_realloc)(old, size);
}

/* ASan's versions of these two do not call malloc(). */
char *strndup(const char *text, size_t limit)
{
    size_t size = strnlen(text, limit);
    char *copy = calloc(size + 1, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

char *strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
