/* What the parts of AArch64's exception unwinding share.
 *
 * The processor saves nothing on the stack: it sets ELR, SPSR, ESR and FAR, and jumps to one of 16
 * vectors. Every system then lays out a frame of its own, so we read the layout from its code. */
#ifndef ARCH_AARCH64_TRAPS_H
#define ARCH_AARCH64_TRAPS_H

#include "arch/aarch64/aarch64.h"
#include "unwind/boundary.h"

/* A table has four groups, by where the exception came from, of a vector for each kind. */
enum { KIND_SYNCHRONOUS, KIND_IRQ, KIND_FIQ, KIND_SERROR, KIND_COUNT };
enum { VECTOR_COUNT = 16, VECTOR_SIZE = 128, TABLE_SIZE = VECTOR_COUNT * VECTOR_SIZE };

/* Each of these adds to `entry` what it finds of the registers as the exception left them, those
 * with slots from A64_ELR included. It changes none that is known. */

/* Gives a bit for each vector of `table` that leads to the frame. */
unsigned a64_follow_vectors(struct attempt *attempt, const struct position *handler, uint64_t table,
                            struct registers *entry);
/* False unless the frame's code goes on to restore the registers and return from an exception. */
bool a64_follow_return(struct attempt *attempt, const struct position *handler,
                       struct registers *entry);

/* `kinds` has a bit for each that the exception may have been. */
void a64_describe_trap(unsigned kinds, const struct registers *entry, struct cause *cause);

static inline bool a64_knows(const struct registers *entry, uint8_t slot)
{
    return entry->known & SLOT_BIT(slot);
}

#endif
