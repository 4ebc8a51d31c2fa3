/* Where a bare machine goes at a fault, for those who would stop it there. */
#ifndef UNWIND_FAULTS_H
#define UNWIND_FAULTS_H

#include "unwind/attempt.h"

enum { FAULT_ENTRY_LIMIT = 48 };

enum entry_kind {
    ENTRY_HANDLER, /* other exceptions may come there too */
    ENTRY_MOVE,    /* the instruction before it has moved the vectors */
    ENTRY_RESET,
};

/* The most important first. Starts zeroed. */
struct fault_entries {
    struct fault_entry {
        struct code_address at;
        enum entry_kind kind;
    } list[FAULT_ENTRY_LIMIT];
    size_t count;
    bool shows_vectors; /* the stub has told where they are */
    bool is_paged;      /* a system runs that takes faults in the normal course of things */
};

struct fault_model {
    /* Adds those of the processor as it stands. */
    void (*list)(struct attempt *attempt, struct fault_entries *entries);
    /* Adds those that a file shows, whose code may have yet to run. */
    void (*foresee)(struct attempt *attempt, const struct module *module,
                    struct fault_entries *entries);
    /* Whether a fault has brought the processor to the handler at `pc`. */
    bool (*is_fault)(struct attempt *attempt, uint64_t pc);
    /* Optional: where the handler at `pc` is sure to come next, if the stub only then shows the
     * interrupted registers. */
    bool (*find_better_stop)(struct attempt *attempt, uint64_t pc, struct code_address *better);
    /* Optional: whether it is surely in a fault's handler. */
    bool (*is_handling)(struct attempt *attempt);
    /* Optional: the stack pointer that the vectors give it at a reset. */
    bool (*find_first_stack)(struct attempt *attempt, uint64_t *top);
};

/* Unless it is listed, or the list is full. */
void fault_entries_add(struct fault_entries *entries, enum entry_kind kind, struct code_address at);

/* Adds an ENTRY_MOVE behind each instruction of the module that `moves_vectors`. That gets every
 * four bytes that may be one, and may set the instruction set. A stub that hides the vectors gets
 * none. */
void fault_entries_add_moves(struct fault_entries *entries, const struct arch *arch,
                             const struct module *module,
                             bool (*moves_vectors)(uint32_t word, struct code_address *at));

#endif
