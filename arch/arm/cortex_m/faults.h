/* Names an exception, and reads from the fault status registers why it came. */
#ifndef ARCH_ARM_CORTEX_M_FAULTS_H
#define ARCH_ARM_CORTEX_M_FAULTS_H

#include "unwind/registers.h"

enum {
    EXCEPTION_UNKNOWN,
    EXCEPTION_HARD_FAULT = 3,
    EXCEPTION_MEM_MANAGE,
    EXCEPTION_BUS_FAULT,
    EXCEPTION_USAGE_FAULT,
    EXCEPTION_SECURE_FAULT,
    EXCEPTION_SVCALL = 11,
    EXCEPTION_FIRST_IRQ = 16,
};

/* What an exception says of the instruction at the stacked pc. */
enum symptom {
    SYMPTOM_FETCH = 1,     /* it could not be fetched */
    SYMPTOM_STATE = 2,     /* it was reached without the Thumb bit */
    SYMPTOM_UNDEFINED = 4, /* it is none */
    SYMPTOM_ACCESS = 8,    /* it is a load or a store */
    SYMPTOM_DIVISION = 16,
    SYMPTOM_AFTER_SVC = 32,
    SYMPTOM_NO_FRAME = 64, /* the frame could not be pushed */
    SYMPTOM_LIMIT = 128,   /* because the stack is at its limit */
};

struct exception {
    unsigned number;
    unsigned symptoms; /* any of them may be the one */
    struct cause cause;
};

/* `handler` are the registers of a frame that this exception led to. The status is sticky and
 * shared, so a HardFault notes there that the faults further up have no claim to it.
 * `from_non_secure` is for a Secure handler that interrupted Non-secure code. */
void exception_diagnose(struct attempt *attempt, unsigned number, bool from_non_secure,
                        struct registers *handler, struct exception *exception);

#endif
