/* The modes of the A and R profiles. Each has its own sp, lr and saved status. Along a route, those
 * of the other modes have slots of their own, and ARM_MODE is a number. */
#ifndef ARCH_ARM_MODES_H
#define ARCH_ARM_MODES_H

#include "arch/arm/arm.h"
#include "arch/handler/state.h"

enum {
    MODE_USER = 0x10,
    MODE_FIQ,
    MODE_IRQ,
    MODE_SVC,
    MODE_ABORT = 0x17,
    MODE_UNDEFINED = 0x1b,
    MODE_SYSTEM = 0x1f,
    MODE_MASK = 0x1f,
};

enum banked { BANKED_SP, BANKED_LR, BANKED_SPSR, BANKED_COUNT };

/* The suffix of the mode's registers, as in "sp_svc"; NULL for what is no mode. */
const char *arm_bank_name(uint64_t status);

/* Where a register of `mode` is while the core is in `current`. Both are modes. */
uint8_t arm_banked_slot(uint64_t current, uint64_t mode, enum banked banked);
/* From the stub, by such a slot. Only some stubs give these. */
bool arm_read_banked(struct attempt *attempt, uint8_t slot, uint64_t *value);

uint64_t arm_vector_table(struct attempt *attempt);

void arm_enter_mode(struct state *state, uint64_t mode);
/* A trap_model's `amend`. */
void arm_amend(const struct state *state, uint32_t word, uint8_t isa,
               struct instruction *instruction);

#endif
