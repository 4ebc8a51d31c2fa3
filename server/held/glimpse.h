/* The keeper's part in a profile: copies one thread's state and stack out of a qemu-user that runs,
 * and leaves it as it was. */
#ifndef SERVER_HELD_GLIMPSE_H
#define SERVER_HELD_GLIMPSE_H

#include "server/held/cpus.h"
#include "server/held/remainder.h"

enum {
    GLIMPSE_OBJECT_LIMIT = 64 << 10,
    GLIMPSE_STACK_LIMIT = 1 << 20,
    GLIMPSE_THREAD_SLOTS = 1024
};

/* Offsets in QEMU's object for a thread. */
struct cpu_layout {
    size_t size;       /* of the part that is copied */
    size_t running_at; /* a flag: it is in the guest's code, and so its registers are not here */
    size_t sp_at;
    size_t window_at; /* unless 0: a pointer into the object, from which `sp_at` counts */
    size_t word_size;
    uint64_t base; /* the host's address of the guest's 0 */
};

/* It lies in memory that the keeper shares, and they take turns. */
struct glimpse {
    /* The question. */
    struct cpu cpu;
    struct cpu_layout layout;
    size_t depth; /* bytes of stack */

    /* The answer. */
    bool is_taken;
    int failure; /* an errno, if the thread could not be stopped */
    double halted_seconds;
    uint64_t stack_at; /* the host's address */
    size_t stack_size;
    uint8_t object[GLIMPSE_OBJECT_LIMIT], stack[GLIMPSE_STACK_LIMIT];

    /* The keeper's own, by the thread's id. */
    struct thread_notes {
        uint64_t waits, turns_at_wait;
    } notes[GLIMPSE_THREAD_SLOTS];
};

/* `memory` is the process's /proc entry, open for writing too. SIGCHLD must be blocked. */
void glimpse_take(struct glimpse *glimpse, pid_t process, int memory,
                  struct remainders *remainders);

/* Has the keeper call that, and waits. False if it was cancelled. */
struct glimpser {
    struct glimpse *glimpse;
    bool (*ask)(void *context, struct error *error);
    void *context;
};

#endif
