/* What /proc tells of a process of this host. Ask by the id of a living thread, since most of a
 * process's entries are empty once its first thread has ended. */
#ifndef SERVER_HELD_PROC_H
#define SERVER_HELD_PROC_H

#include "unwind/array.h"

#include <limits.h>
#include <sys/types.h>

enum { THREAD_NAME_SIZE = 16 };

struct proc_status {
    char name[THREAD_NAME_SIZE];
    char state;
    pid_t process, tracer;
    pid_t own_id; /* as the thread sees it, in its own namespace */
    uid_t user;
    unsigned filters;                  /* of seccomp */
    uint64_t ignored, caught, pending; /* see signal_bit() */
    uint64_t waits, preemptions;       /* the times that it has left a processor */
};

static inline uint64_t signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

/* False if it is missing, or counts in another namespace, where our ids name other processes. */
bool proc_is_ours(void);

/* Gives a descriptor, or -1 and errno. */
int proc_open(pid_t thread, const char *entry, int flags);
/* The whole entry and a 0, which are the caller's. NULL and errno on failure. */
char *proc_read(pid_t thread, const char *entry, size_t *size);

/* False if the thread has ended, also while it waits to be reaped. */
bool proc_status(pid_t thread, struct proc_status *status);

/* Adds a pid_t for each, ended ones included. False and errno on failure. */
bool proc_threads(pid_t process, struct array *threads);
/* 0 if there is none. */
pid_t proc_living_thread(pid_t process);

/* Those that this one thread has started or adopted. It is safe after fork(). */
size_t proc_children(pid_t thread, pid_t *children, size_t capacity);

/* Whether its program is named like a qemu-user. Gives the path in any case, or "" and errno. */
bool proc_is_emulator(pid_t thread, char path[PATH_MAX]);

/* Whether it is one that has loaded its program and installed its handlers. */
bool proc_is_loaded_emulator(pid_t thread);

/* What a QEMU was given for an option, or else in its variable; either may be NULL. False if
 * nothing was, or if it does not fit. */
bool proc_emulator_setting(pid_t thread, const char *option, const char *variable, char *value,
                           size_t capacity);

#endif
