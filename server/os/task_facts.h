/* What clients are told of an operating system's task. (The loop's fibers are another thing.) */
#ifndef SERVER_OS_TASK_FACTS_H
#define SERVER_OS_TASK_FACTS_H

#include "unwind/arena.h"

#include <jansson.h>
#include <stdint.h>

struct optional_number {
    bool is_known;
    int64_t value;
};

static inline struct optional_number known_number(int64_t value)
{
    return (struct optional_number){true, value};
}

struct wait_facts {
    const char *kind; /* such as "mutex"; NULL if it waits on nothing that we know of */
    uint64_t address; /* may be 0 */
    const char *name;
    struct optional_number holder; /* a thread's id */
    bool times_out;
};

/* Zero stands for what is not known. The texts are UTF-8, but not to be trusted. */
struct task_facts {
    const char *name, *state;
    struct optional_number id, process; /* as the kernel numbers them */
    struct optional_number priority;
    struct optional_number cpu; /* the stub's thread that runs it */
    struct optional_number stack_size, stack_unused;
    bool is_estimated; /* so no more than that is unused, and maybe less */
    bool has_overflowed;
    bool is_idle; /* the kernel's own, and waiting for work: text leaves its stack out */
    struct wait_facts waits_on;
};

/* Each thread waits for the next, and the last for the first. */
struct deadlock {
    int64_t *threads;
    size_t count;
};

struct deadlocks {
    struct deadlock *circles;
    size_t count;
};

/* A kernel's last messages, after it has told of a crash. */
struct log_lines {
    const char **lines;
    size_t count;
};

/* These copy all that is pointed to, and leave a lack of memory to `arena->failed`. NULL gives
 * NULL. */
const struct task_facts *task_facts_copy(struct arena *arena, const struct task_facts *facts);
struct deadlocks deadlocks_copy(struct arena *arena, struct deadlocks deadlocks);
struct log_lines log_lines_copy(struct arena *arena, struct log_lines log);

/* These add `task`, `deadlocks` and `log`, unless there is none. False when out of memory. */
bool task_facts_put(json_t *thread, const struct task_facts *facts);
bool deadlocks_put(json_t *result, struct deadlocks deadlocks);
bool log_lines_put(json_t *result, struct log_lines log);

#endif
