/* Gives numbers to what a route has left as expressions. The target stands at one end of the route,
 * in the handler's frame, and what is wanted are the registers at the other end. */
#ifndef ARCH_HANDLER_RECOVER_H
#define ARCH_HANDLER_RECOVER_H

#include "arch/handler.h"
#include "arch/handler/state.h"

struct recovery {
    const struct trap_model *model;
    struct attempt *attempt;
    const struct position *handler;
    const struct vector *vector; /* where the route began; NULL if it began at the frame */
    const struct state *state;   /* at its end */

    /* Aligning SP loses some bytes. `slack` is taken for their number, and if that has mattered,
     * `alignment` is set. */
    uint64_t slack, alignment;
    /* Of the last call of recover(): whether the value is in a system register, which another
     * exception may have overwritten, and by how much the code has changed the copy found. */
    bool was_live;
    uint64_t correction;
    bool used_variable;  /* on the way to the saved registers */
    bool is_pc_disputed; /* by the register in which the processor left it */

    bool is_wary; /* of memory that nothing shows to be there */
    unsigned depth;
    uint64_t work; /* starts at 0; past a limit, nothing more is found */
    uint8_t progress[TERM_LIMIT];
    uint64_t values[TERM_LIMIT];
};

/* Call it once the first five fields and `work` are set. */
void recovery_begin(struct recovery *recovery, uint64_t slack);

/* A register, or a system register's slot, at the far end of the route. */
bool recover(struct recovery *recovery, uint8_t slot, uint64_t *value);
/* The same into `to` of `registers`, which is left unknown if it gives false. */
bool recover_into(struct recovery *recovery, uint8_t slot, struct registers *registers, uint8_t to);
/* Sets the pc of `registers`: to what an exception left in `slot`, or to where the return goes. */
bool recover_pc(struct recovery *recovery, uint8_t slot, struct registers *registers);
/* Sets the model's general registers, and those that the route leaves alone and calls preserve. */
void recover_general(struct recovery *recovery, struct registers *registers);

/* What the target says of a route from a vector. */
enum stack_fit { STACK_DIFFERS, STACK_UNTOLD, STACK_FITS };
enum stack_fit recovery_check_stack(struct recovery *recovery);
/* Rates the constants that the route leaves, such as a vector's number: above 0 for those that are
 * there, and far below for any that is not. */
int recovery_check_constants(struct recovery *recovery);

#endif
