/* QEMU's object for each guest thread, found with no symbol and no table of offsets. */
#ifndef SERVER_HELD_CPUS_H
#define SERVER_HELD_CPUS_H

#include "server/held/memory.h"

enum { HOST_WORD = sizeof(uintptr_t), MODEL_NAME_SIZE = 64 };

/* Addresses in the emulator. */
struct cpu {
    uint64_t object, task;
    pid_t thread;     /* as QEMU noted it; 0 for one that is starting or ending */
    uint64_t image;   /* its struct image_info */
    uint64_t signals; /* the queue of the fault, which those of the other signals follow */
};

struct cpus {
    char model[MODEL_NAME_SIZE]; /* as "max-arm-cpu" */
    size_t object_size;
    struct cpu *list; /* never empty */
    size_t count, capacity;
    uint64_t head;
    size_t link;        /* the offset of the next in a CPU */
    struct task_links { /* those of the task in a CPU, and of the image in that */
        size_t task, image;
    } links;
};

/* `emulator` is the path of the process's program. Free `list` after a failure too. */
bool cpus_find(struct cpus *cpus, struct memory *memory, const char *emulator, struct error *error);

/* Lists them again, for a process that has run since. A failure leaves a part of the list. */
bool cpus_list(struct cpus *cpus, struct memory *memory, struct error *error);
/* `own_id` is as the thread sees it. NULL if it has none. */
const struct cpu *cpus_of_thread(const struct cpus *cpus, pid_t own_id);

/* For a check that has failed: says that the emulator is not as expected. Gives false. */
bool cpus_refuse(struct error *error, const char *what_is_missing);

#endif
