/* What a user says of a target as it is attached. */
#ifndef SERVER_SOURCE_OPTIONS_H
#define SERVER_SOURCE_OPTIONS_H

#include "server/base/source_map.h"
#include "unwind/view.h"

#include <sys/types.h>

struct elf_operand {
    const char *path;
    bool has_bias;
    uint64_t bias;
};

struct named_value {
    const char *name;
    uint64_t value;
};

/* All but `endpoint` may be zero. Nothing here needs to outlive the call. */
struct attach_options {
    const char *endpoint;
    const struct elf_operand *elf; /* the main program first */
    size_t elf_count;
    const char *sysroot;
    const char *const *debug_dirs;
    size_t debug_dir_count;
    const struct path_mapping *source_map;
    size_t source_map_count;
    const char *arch;
    unsigned baud;
    const struct address_range *ram; /* where a machine's stacks may lie */
    size_t ram_count;
    const struct named_value *registers; /* values for registers that the stub lacks */
    size_t register_count;
    const char *const *monitor; /* commands for the stub, sent on connecting */
    size_t monitor_count;
    const char *const *until; /* places that are to be asked for, so that a slip is found early */
    size_t until_count;
    bool allow_writes;
    const char *share; /* an endpoint at which a debugger may reach the stub through us */
    double patience;   /* seconds to keep trying an endpoint where nothing listens yet */
    double deadline;   /* on task_now(): from then on, a silent stub is given up */
    pid_t emulator;    /* a qemu-user that we started, and so may interrupt with a signal */
    bool is_brief;     /* it is never left halted for long, so nobody else will resume it */
    bool stays;        /* it is to be left halted, so a silent stub is left no resume to find */
    bool verbose;      /* log packets to standard error */
};

#endif
