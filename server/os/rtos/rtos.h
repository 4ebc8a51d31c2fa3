/* What all small kernels share. One is known by the symbols of a file that the user gave, and lists
 * its tasks; contexts, stacks and the moments of a switch are dealt with here. */
#ifndef SERVER_OS_RTOS_RTOS_H
#define SERVER_OS_RTOS_RTOS_H

#include "server/os/rtos/inquiry.h"
#include "unwind/switch.h"

enum { RTOS_TASK_LIMIT = 1024 };

/* Of a structure, as DWARF names them. */
struct member {
    const char *root, *path;
};

/* Lists of functions have spaces between their names. */
struct rtos {
    struct scheduler scheduler; /* RTOS_SCHEDULER */
    /* Both end with a NULL name. The firmware has the first symbol if it has this kernel. */
    const char *const *symbols;
    const struct member *members;
    /* These are inquiries. The first calls rtos_add() for each task, or for the running ones. */
    void (*list)(struct inquiry *inquiry);
    /* Optional: adds what only the task's stack tells. */
    void (*refine)(struct inquiry *inquiry, struct os_task *task, const struct registers *context);
    uint8_t fill; /* of unused stack, if the kernel was built to fill it */

    /* Where the code that switches tasks may begin. A processor's vector is tried after these. */
    const char *switchers;
    void (*choose)(const struct inquiry *inquiry, uint64_t task, struct switch_request *request);
    /* The rest may be NULL. */
    const char *switcher_parts; /* further labels and routines of that code */
    const char *savers;   /* those in which no task is current, though one is still being saved */
    const char *chooser;  /* what that code calls once the task is saved */
    const char *starters; /* beyond which lies nothing of a task, though one may be called */
    const char *overflow_hooks; /* what the kernel calls when the running task has overflowed */
};

/* An os_task's `own`. Zero is what is not known. */
struct rtos_task {
    uint64_t saved_sp;
    uint64_t block_size;
    struct address_range name; /* where it lies */
    bool is_size_inferred;     /* that of the stack, so a variable's own counts for more */
    bool is_followed;
    struct address_range reach;
};

static inline struct rtos_task *rtos_task_of(const struct os_task *task)
{
    return task->own;
}

static inline struct address_range block_of(const struct os_task *task)
{
    return (struct address_range){task->address, task->address + rtos_task_of(task)->block_size};
}

/* The task moves when the next is added. NULL voids the attempt, or comes with a warning that there
 * are too many. */
struct os_task *rtos_add(struct inquiry *inquiry, uint64_t address);
/* `core` is as the kernel counts them. */
void rtos_note_running(const struct inquiry *inquiry, struct os_task *task, unsigned core,
                       uint64_t core_count);
/* Keeps its place in the list, and nothing that its control block says. */
void rtos_note_smashed(struct inquiry *inquiry, struct os_task *task);
/* Only for a user who has asked for the tasks. */
PRINTF_LIKE(3) void rtos_warn(struct inquiry *inquiry, const char *kind, const char *format, ...);
void rtos_warn_unstarted(struct inquiry *inquiry);
/* For a walk through the kernel's lists that has found another number than the kernel's count. */
void rtos_warn_miscounted(struct inquiry *inquiry, uint64_t count);

bool rtos_recognise(struct census *census, bool *found, struct error *error);
bool rtos_list(struct census *census, struct error *error);
bool rtos_review(struct census *census, struct os_task *task, struct walk *walk, bool is_saved,
                 struct error *error);
void rtos_free(void *state);

#define RTOS_SCHEDULER(kernel)                                                                   \
    {                                                                                            \
        .name = (kernel), .goes_by_files = true, .recognise = rtos_recognise, .list = rtos_list, \
        .review = rtos_review, .free = rtos_free                                                 \
    }

extern const struct rtos freertos_kernel, threadx_kernel, zephyr_kernel;

#endif
