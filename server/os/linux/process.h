/* A process of a Linux guest: a space, whose modules are its mappings of files. It is kept from
 * stop to stop, for as long as it runs the same program. */
#ifndef SERVER_OS_LINUX_PROCESS_H
#define SERVER_OS_LINUX_PROCESS_H

#include "server/os/linux/kernel.h"
#include "server/os/space.h"
#include "server/os/tasks.h"

/* From the auxiliary vector, of which the kernel keeps a copy. */
struct start_facts {
    uint64_t page_size, headers, entry, vdso, path;
};

struct process {
    struct space space;
    struct kernel *kernel;
    uint64_t mm;
    struct start_facts start;
    uint32_t id;
    unsigned seen_at, listed_at; /* stops, as the machine's list counts them */
    double listed_when;
};

/* No walk refers to a space. A profile would rather be out of date than ask at each stop. */
void processes_begin_stop(struct kernel *kernel, bool is_sampled);
/* To the tasks that are wanted. */
void processes_give_spaces(struct kernel *kernel, struct guest_reader *reader,
                           struct census *census);
void processes_free(struct kernel *kernel);

/* In process_modules.c. */
const struct operating_system *process_system_of(const struct source *source);

#endif
