/* The tasks of a machine's operating system. A kernel is a `struct scheduler` in a file of its own,
 * and a line in schedulers.c. It fills in a census; thread ids, deadlocks and all that clients see
 * follow from that. The caller holds the source's lock, and the target is halted. */
#ifndef SERVER_OS_TASKS_H
#define SERVER_OS_TASKS_H

#include "server/modules/list.h"
#include "server/os/task_facts.h"
#include "unwind/kernel.h"
#include "unwind/walk.h"

struct kernel_constants;
struct space;

enum task_scope {
    TASKS_RUNNING, /* those on a processor, and only if that costs a few packets */
    TASKS_SAMPLED, /* the same at any first cost, again and again: names, ids and spaces will do */
    TASKS_IF_FEW,  /* all of an RTOS, with no word if there is none; otherwise as the first */
    TASKS_ALL,
};

/* The scheduler fills in what it knows of the first two parts, and leaves the rest zero. */
struct os_task {
    struct task_facts facts; /* but for `cpu` and `holder`. The texts are in the census's arena */
    uint64_t address;        /* of its control block; no two are the same */
    /* A number for the thread that stays while the task lives; 0 takes one from the address. If it
     * is some other thread's, the next free one serves. */
    int32_t preferred_thread;
    int64_t stub_thread; /* the id that a stub which knows this kernel gives it, or 0 */
    uint64_t holder;     /* the address of the task that holds what it waits on, or 0 */
    bool is_running;
    unsigned processor; /* that runs it, counted from 0 in the stub's order */
    struct address_range stack;
    const struct address_range *reach; /* may be NULL; as a view's `task_stack` */
    void *own;                         /* the scheduler's */

    /* These may wait until `restore`. */
    const struct registers *context; /* as it will go on; not used while it runs */
    bool is_interrupted;             /* so the context's pc is exact, even just after a call */
    const char *no_context;          /* why that is NULL, as a stack's ending */
    bool has_ended;                  /* so it has no stack, and none is missing */
    bool is_doubted;                 /* so its frames are guesses */
    struct space *space;             /* of its process; NULL where there is only one */

    uint64_t call_arguments[CALL_ARGUMENTS]; /* where a walk has found those of a system call */
    int64_t thread;                          /* the id that clients see */
    bool is_wanted;                          /* its stack is about to be walked */
};

/* Its owner fills in the first two, and zeroes the rest. */
struct census {
    struct source *source;       /* borrowed */
    struct module_list *modules; /* borrowed */

    const struct scheduler *scheduler; /* NULL if none was recognised */
    void *state;                       /* the scheduler's own, which lasts from stop to stop */

    unsigned searched_generation; /* of the modules, counted from 1, when none was in the files */
    enum task_scope searched_scope;

    /* Of this stop. */
    bool is_taken;
    enum task_scope scope;
    bool lists_all;                     /* rather than the running tasks alone */
    bool runs_no_task;                  /* the kernel idles without one */
    struct kernel_constants *constants; /* the scheduler's; NULL but for a sample */
    struct address_range switch_code;   /* of a kernel with spaces: where it changes tasks */
    struct os_task *tasks;
    size_t count, capacity;
    struct deadlocks deadlocks;
    struct log_lines log;
    struct warnings warnings;
    struct arena arena;
};

/* These may wait. They fail only if the source does or memory runs out: what cannot be read or
 * makes no sense gets a warning. */
struct scheduler {
    const char *name;
    size_t longest_name; /* to which it cuts those of tasks; may be 0 */
    bool has_many_tasks; /* so they are listed only on request */
    bool goes_by_files;  /* so after a miss it is not asked again until the modules change */
    /* Is asked at each census, so it must cost nothing where the kernel is absent. `state` is NULL,
     * or what it left there the last time that it was `found`. */
    bool (*recognise)(struct census *census, bool *found, struct error *error);
    bool (*list)(struct census *census, struct error *error);
    /* Optional: completes the tasks that are wanted. It may be asked again, with more of them. */
    bool (*restore)(struct census *census, struct error *error);
    /* Optional: sees each wanted walk whenever it has advanced, and may cut it, graft on it, or
     * doubt any task. `task` is NULL for a processor that runs none. */
    bool (*review)(struct census *census, struct os_task *task, struct walk *walk, bool is_saved,
                   struct error *error);
    void (*free)(void *state); /* optional; is not given NULL */
};

/* Ends with NULL. */
extern const struct scheduler *const schedulers[];

/* Does nothing if this stop has had a census of that scope. */
bool census_take(struct census *census, enum task_scope scope, struct error *error);
bool census_restore(struct census *census, struct error *error);
/* By the tasks' holders as they now stand. */
void census_find_deadlocks(struct census *census);
/* The target has run, or has been written to. */
void census_clear(struct census *census);
void census_free(struct census *census);

/* The task that one of the source's threads runs or stands for, or NULL. */
struct os_task *census_task_of(const struct census *census, int64_t source_thread);
/* `process` is a name or a number. A name is that of the task or of its process's first. */
bool census_is_in_process(const struct census *census, const struct os_task *task,
                          const char *process);

/* For schedulers. A task is zero but for its address, and moves when the next is added. NULL when
 * out of memory. */
struct os_task *census_add(struct census *census, uint64_t address);
/* Forgets the tasks, the warnings and the arena, for another try at the list. */
void census_empty(struct census *census);
struct os_task *census_find(const struct census *census, uint64_t address); /* NULL if none */

#endif
