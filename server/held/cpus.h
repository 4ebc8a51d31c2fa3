/* QEMU's object for each guest thread, found with no symbol and no table of offsets. */
#ifndef SERVER_HELD_CPUS_H
#define SERVER_HELD_CPUS_H

#include "server/held/memory.h"

enum { HOST_WORD = sizeof(uintptr_t), MODEL_NAME_SIZE = 64 };

/* Addresses in the emulator. */
struct cpu {
    uint64_t object;
    pid_t thread;     /* as QEMU noted it; 0 for one that is starting or ending */
    uint64_t image;   /* its struct image_info */
    uint64_t signals; /* the queue of the fault, which those of the other signals follow */
};

struct cpus {
    char model[MODEL_NAME_SIZE]; /* as "max-arm-cpu" */
    size_t object_size;
    struct cpu *list; /* never empty */
    size_t count, capacity;
};

/* `emulator` is the path of the process's program. Free `list` after a failure too. */
bool cpus_find(struct cpus *cpus, struct memory *memory, const char *emulator, struct error *error);

/* For a check that has failed: says that the emulator is not as expected. Gives false. */
bool cpus_refuse(struct error *error, const char *what_is_missing);

#endif
