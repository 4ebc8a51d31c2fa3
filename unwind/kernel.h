/* A kernel that has processes: what each processor knows of Linux, and what a walk is told of the
 * kernel that runs. Names of functions come in lists, with spaces between. */
#ifndef UNWIND_KERNEL_H
#define UNWIND_KERNEL_H

#include "unwind/boundary.h"
#include "unwind/paging.h"

/* The format has changed over time, so a known entry tells which this is. */
struct orc_table {
    uint64_t places, entries; /* the addresses of its two arrays */
    uint32_t count;           /* 0 if there is none */
    uint8_t call_type, sp_number;
};

/* Addresses are the target's, and tables are searched where they lie. */
struct kernel_code {
    struct address_range text, entry; /* the second is where exceptions come in */
    struct address_range exidx;
    struct orc_table orc;
    const char *roots; /* functions whose callers have left no code behind; may be NULL */
};

enum trap_finding {
    TRAP_NONE,
    TRAP_FOUND,
    TRAP_UNKNOWN, /* the handler's own code has to tell */
};

enum { CALL_ARGUMENTS = 4 };

struct kernel_abi {
    /* From one processor, whose view reads physical memory. Unless it seems to run a kernel, no
     * register is asked for that a walk would not need. `map` comes zeroed. */
    bool (*find_map)(struct attempt *attempt, struct kernel_map *map);
    /* Optional, for a dump that lacks the registers. `notes` is the text of VMCOREINFO. */
    bool (*map_from_notes)(const char *notes, uint64_t ram_start, struct kernel_map *map);

    /* As `find_trap` in struct arch, whose place it takes. */
    enum trap_finding (*find_trap)(struct attempt *attempt, const struct position *position,
                                   struct boundary *boundary);
    const char *exits; /* labels of the entry code that are returned to; may be NULL */
    const char *roots; /* as above, even with a file */

    /* The registers of a task that does not run, which lie at `place` or where that points. Its
     * stack pointer is so many bytes from there. */
    bool (*read_context)(struct attempt *attempt, uint64_t place, struct registers *registers);
    uint8_t context_sp_at;

    uint8_t argument_slots[CALL_ARGUMENTS]; /* of a system call */
    uint8_t entry_slot; /* holds a function's own address as it begins; or NO_SLOT */
};

/* These give false unless the view has a kernel. */
bool kernel_is_exit(struct attempt *attempt, const struct frame *frame);
bool kernel_is_root(struct attempt *attempt, const struct frame *frame);

/* Completes the table by the entry for a function's first instruction. False if that makes no
 * sense.
 */
bool kernel_calibrate_orc(struct attempt *attempt, struct orc_table *table, uint64_t function);

/* For processors. */

/* The name of the function that the frame is in, or "". */
const char *kernel_function_of(struct attempt *attempt, const struct frame *frame);
/* Whether entry code has overwritten what an earlier entry left in the same place. It has by the
 * time that it makes a call. */
bool kernel_has_saved(struct attempt *attempt, const struct frame *frame);
/* Crosses by a struct pt_regs, which is laid out like the registers in a core file. */
enum trap_finding kernel_cross(struct attempt *attempt, uint64_t saved, const char *name,
                               struct boundary *boundary);
/* Ends the stack of a processor that is stopped where the way on cannot be known. */
enum trap_finding kernel_end_in_passage(struct boundary *boundary);
/* `key` is as in "SYMBOL(_stext)". */
bool kernel_note(const char *notes, const char *key, uint64_t *value);

#endif
