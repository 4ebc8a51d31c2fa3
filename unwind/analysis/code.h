/* Reads and decodes the code around one frame: from its module's file, or else from the target. */
#ifndef UNWIND_ANALYSIS_CODE_H
#define UNWIND_ANALYSIS_CODE_H

#include "unwind/analysis/instruction.h"
#include "unwind/attempt.h"
#include "unwind/frame.h"

struct range {
    uint64_t start, size;
};

/* It never leaves the module, so data that is decoded as a jump cannot cause reads elsewhere. */
struct code {
    struct attempt *attempt;
    const struct module *module; /* if NULL, it stays near `centre` */
    uint64_t centre;
    uint64_t frame_pointers; /* SLOT_BIT of the registers that the frame may use as one */
    bool from_target;        /* even where the file has the bytes */
    struct span held; /* the file's bytes that were last used, at their address in the target */
    uint8_t fetched[LOOKAHEAD];
    size_t traced; /* instructions, on all paths and in the routines that they call */
    /* The frame's, for the decoder's `fixed_registers`; may be NULL. Once one of them has been
     * used, the rows that come of this code hold for that frame alone. */
    const struct registers *registers;
    bool used_registers;
    struct range unconditional; /* where the conditions are known to hold */
};

/* An instruction with its delay slot, which `size` then includes. */
struct operation {
    struct instruction main, slot;
    uint8_t size;
};

struct code code_around(struct attempt *attempt, const struct frame *frame);

bool code_contains(const struct code *code, uint64_t address);
/* Whether reading there costs nothing. */
bool code_is_in_file(struct code *code, uint64_t address);

/* What cannot be read is FLOW_STOP. */
void code_decode(struct code *code, struct code_address at, uint8_t state,
                 struct operation *operation);

/* A constant among the instructions, sign-extended. */
bool code_literal(struct code *code, uint64_t address, size_t size, int64_t *value);

/* A 32-bit instruction, in compressed code with its first halfword high; 0 if it cannot be read. */
uint32_t code_word_at(struct attempt *attempt, struct code_address at);

/* The call that returns to `at`. Where the bytes can be read in two ways, a direct call wins. */
bool code_call_before(struct code *code, struct code_address at, struct operation *call);

/* The symbol that covers `address`, and where it lies in the target; NULL if there is none. */
const struct symbol *code_symbol(struct code *code, uint64_t address, uint64_t *start);

static inline bool flow_is_call(enum flow flow)
{
    return flow == FLOW_CALL || flow == FLOW_CALL_INDIRECT;
}

#endif
