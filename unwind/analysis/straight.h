/* Routines without branches or calls. Compilers make such of pieces of functions, which then keep
 * no ABI: out-of-line prologues, pc thunks and outlined code. So they are run rather than stepped
 * over. */
#ifndef UNWIND_ANALYSIS_STRAIGHT_H
#define UNWIND_ANALYSIS_STRAIGHT_H

#include "unwind/analysis/machine.h"

/* What a callee does to its caller's frame. That decides in which state the caller is taken to
 * wait, since what a routine has yet to save, or has restored already, must still be found. */
enum piece {
    PIECE_NONE,      /* it is not straight */
    PIECE_ORDINARY,  /* it keeps the ABI */
    PIECE_BUILDING,  /* it does not, and the caller waits as it was at the call */
    PIECE_RELEASING, /* it takes the frame down, and the caller waits as it will be at the return */
};

enum piece straight_classify(struct code *code, const struct instruction *call);

/* Makes the call, and runs the routine until it has returned. */
void straight_run(struct machine *machine, const struct instruction *call);
/* The same up to the instruction at `pc`, without the call. False if it never comes there. */
bool straight_run_to(struct machine *machine, const struct instruction *call, uint64_t pc);

/* Runs on from `at`. False unless that leads straight to a jump through a register or memory, whose
 * destination the pc's slot then holds. */
bool straight_run_out(struct machine *machine, struct code_address at);

#endif
