/* A Linux kernel that a machine runs, and what has been learnt of it. The machine's list of modules
 * owns it. Whatever is not found at one stop is looked for again at a later one. */
#ifndef SERVER_OS_LINUX_KERNEL_H
#define SERVER_OS_LINUX_KERNEL_H

#include "server/os/constants.h"
#include "server/os/linux/kallsyms.h"
#include "server/os/linux/layout.h"
#include "unwind/array.h"
#include "unwind/kernel.h"

enum { FINGERPRINT_SIZE = 64, PROCESSOR_LIMIT = 1024 };

struct kernel {
    struct module_list *list;
    const struct arch *arch;
    struct kallsyms kallsyms;     /* empty if the file has been found without it */
    struct target_module *module; /* in the list, with its symbols ready */
    bool has_file;
    struct kernel_code code;
    struct address_range switch_code;
    struct kernel_constants constants;
    uint64_t fingerprint_at;
    uint8_t fingerprint[FINGERPRINT_SIZE];

    struct kernel_layout layout;
    struct array queues;    /* of uint64_t: where each processor's running task is named, or 0 */
    struct array processes; /* of struct process * */
    json_t *process_index;  /* their positions, by the address of their mm */
    size_t processes_seen;  /* at this stop */
    struct table_format process_format;
    struct array
        files; /* of struct target_module *: those that have been identified at this stop */
    bool is_sampled;
    struct array loadables; /* of struct loadable */
    uint64_t loadable_list; /* 0 until it is found */
    uint64_t log_ring;      /* 0 until it is found */
};

/* NULL unless the list's machine runs Linux. */
static inline struct kernel *kernel_of(const struct module_list *list)
{
    return list->kernel_state;
}

/* These are in symbols.c. */

/* Gives the kernel its module: the user's file if that is the one, or else its own symbols, which
 * it then reads. False if there is neither. */
bool kernel_open(struct kernel *kernel, struct guest_reader *reader);
/* 0 if it has none of that name. Many kernels name none of their variables. */
uint64_t kernel_symbol(const struct kernel *kernel, const char *name);
/* Empty if it has no function of that name. */
struct address_range kernel_function(const struct kernel *kernel, const char *name);
/* "" if no function of the kernel's own image is there. */
const char *kernel_function_at(const struct kernel *kernel, uint64_t address);
/* An open module, which is in no list yet. NULL on failure. */
struct function_list;
struct target_module *kernel_module_from_list(const struct kernel *kernel,
                                              struct guest_reader *reader, const char *name,
                                              const struct function_list *list);

/* In addresses.c. */

enum { CANDIDATE_LIMIT = 64 };

struct candidates {
    uint64_t addresses[CANDIDATE_LIMIT];
    size_t count;
};

/* Where a variable may be: at its symbol, or else at any address that one of these functions forms
 * or loads. The contents have to tell. `variable` may be NULL. */
void kernel_find_variable(const struct kernel *kernel, struct guest_reader *reader,
                          const char *variable, const char *functions, struct candidates *found);

/* In tables.c: finds the unwind tables, and the root of the page tables if no register tells it. */
void kernel_find_tables(struct kernel *kernel, struct guest_reader *reader);

/* In dump.c: by the VMCOREINFO that a kernel keeps for such a reader. */
bool kernel_map_from_dump(struct guest_reader *reader, struct kernel_map *map);

#endif
