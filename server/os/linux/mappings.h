/* What a process has mapped, from the kernel's records. */
#ifndef SERVER_OS_LINUX_MAPPINGS_H
#define SERVER_OS_LINUX_MAPPINGS_H

#include "server/os/linux/process.h"

#include <limits.h>

/* A file from its beginning on, with the mappings of it that follow. */
struct mapped_file {
    struct address_range range;
    uint64_t file;   /* the kernel's struct */
    uint64_t dentry; /* which stands for the file while it is open anywhere */
};

/* Adds them to an array of struct mapped_file, rising. False if the layouts cannot be settled. */
bool mappings_list(const struct process *process, struct guest_reader *reader, struct array *files);

/* From the root of all mounts. Where that is too long or cannot be read, just its end. */
const char *mappings_path(const struct kernel *kernel, struct guest_reader *reader,
                          const struct mapped_file *file, char room[PATH_MAX]);

#endif
