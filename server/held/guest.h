/* The program inside an emulator: where it lies, what it was told, and the fault that it took. */
#ifndef SERVER_HELD_GUEST_H
#define SERVER_HELD_GUEST_H

#include "server/held/cpus.h"
#include "unwind/signal_cause.h"

enum { AUXV_LIMIT = 1024 };

struct guest {
    const struct arch *arch;
    uint32_t elf_flags;
    uint64_t base;            /* the host's address of its address 0 */
    char path[PATH_MAX];      /* on this host; may be empty */
    uint8_t auxv[AUXV_LIMIT]; /* it begins with AT_PHDR */
    size_t auxv_size;
};

/* `emulator` is its path, which names the processor. */
bool guest_find(struct guest *guest, struct memory *memory, const struct cpu *cpu,
                const char *emulator, struct error *error);

/* False unless it is certain that this thread dies of a fault. `name` is the signal's. */
bool guest_find_fault(const struct guest *guest, struct memory *memory, const struct cpu *cpu,
                      const char *name, struct signal_info *info);

#endif
