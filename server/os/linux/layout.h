/* Where the members of the kernel's structs lie. The user's file tells, or else they are inferred
 * from tasks whose contents are known. */
#ifndef SERVER_OS_LINUX_LAYOUT_H
#define SERVER_OS_LINUX_LAYOUT_H

#include "server/os/linux/reader.h"
#include "unwind/registers.h"

#include <stdio.h>

struct kernel;

/* So large that no read at such an offset succeeds by chance, on any processor. */
#define UNKNOWN_OFFSET (UINT64_C(1) << 63)

enum { KERNEL_THREAD = 0x200000 }; /* among a task's flags */
enum { TASK_NAME_SIZE = 16, PID_LIMIT = 1 << 22, PID_LEVEL_AT = 4, MM_SIZE = 2560 };

enum member {
    TASK_COMM,
    TASK_TASKS,
    TASK_PID, /* tgid follows */
    TASK_STACK,
    TASK_STATE,
    TASK_GROUP_LEADER,
    TASK_THREAD_NODE,
    TASK_SIGNAL,
    SIGNAL_THREAD_HEAD,
    TASK_CONTEXT,
    /* Tasks can be listed without the rest. */
    TASK_FLAGS,
    TASK_MM,
    TASK_THREAD_PID,
    PID_NUMBERS,
    MM_PGD,
    MM_VMAS,
    VMA_FILE,    /* the offset in it comes just before */
    FILE_DENTRY, /* and so does its mount */
    DENTRY_NAME,
    DENTRY_PARENT,
    MEMBER_COUNT,
};

struct kernel_layout {
    uint64_t at[MEMBER_COUNT];
    bool has_asked_file;
    uint64_t init_task, first_task, thread_maker; /* the last two have the ids 1 and 2 */
    bool context_is_on_stack;                     /* at its low end, rather than in the task */
    uint64_t stack_size;                          /* not 0 once tasks can be listed */
};

void layout_init(struct kernel_layout *layout);
/* A line for each member that is known: its offset, its struct, and the paths that it may have. */
void layout_describe(const struct kernel_layout *layout, FILE *stream);

static inline bool layout_knows(const struct kernel_layout *layout, enum member member)
{
    return layout->at[member] != UNKNOWN_OFFSET;
}

/* Takes what the kernel's file has, if there is one, in place of what was inferred. That is slow,
 * and is done once: then it gives true, and the layout has to be settled again. */
bool layout_ask_file(struct kernel *kernel, struct guest_reader *reader);

/* Makes sure of all that a list of tasks needs. Otherwise it tells why not, in `problem`. */
bool layout_settle(struct kernel *kernel, struct guest_reader *reader, char problem[160]);
/* These two wait for a kernel that has processes, or a lock that needs them. */
bool layout_settle_mm(struct kernel *kernel, struct guest_reader *reader);
bool layout_settle_pid(struct kernel *kernel, struct guest_reader *reader);

/* The registers with which a task will go on; pc and sp are known. `registers` comes zeroed. It
 * does not wait: the probe is retried. */
bool layout_read_context(const struct kernel *kernel, struct probe *probe, uint64_t task,
                         uint64_t stack, struct registers *registers);

#endif
