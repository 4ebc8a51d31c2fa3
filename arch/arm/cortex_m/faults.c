#include "arch/arm/cortex_m/faults.h"

#include "arch/arm/cortex_m/cortex_m.h"
#include "arch/table.h"
#include "arch/trap.h"

#include <stdio.h>

#define CFSR UINT32_C(0xe000ed28)
#define HFSR UINT32_C(0xe000ed2c)
#define MMFAR UINT32_C(0xe000ed34)
#define BFAR UINT32_C(0xe000ed38)
#define NON_SECURE_ALIAS UINT32_C(0x20000)
#define SFSR UINT32_C(0xe000ede4)
#define SFAR UINT32_C(0xe000ede8)

const uint32_t cortex_m_fault_registers[] = {CFSR, HFSR, MMFAR, BFAR, SFSR, SFAR, 0};

enum { HFSR_VECTTBL = 1 << 1, HFSR_FORCED = 1 << 30, HFSR_DEBUGEVT_BIT = 31 };

static const struct flag {
    uint8_t exception, bit, symptom;
    const char *meaning;
} flags[] = {
    {EXCEPTION_MEM_MANAGE, 0, SYMPTOM_FETCH, "execution is not permitted there (IACCVIOL)"},
    {EXCEPTION_MEM_MANAGE, 1, SYMPTOM_ACCESS, "data access violation (DACCVIOL)"},
    {EXCEPTION_MEM_MANAGE, 3, 0, "access violation while unstacking (MUNSTKERR)"},
    {EXCEPTION_MEM_MANAGE, 4, SYMPTOM_NO_FRAME, "access violation while stacking (MSTKERR)"},
    {EXCEPTION_MEM_MANAGE, 5, 0, "access violation while saving floating-point state (MLSPERR)"},
    {EXCEPTION_BUS_FAULT, 8, SYMPTOM_FETCH, "bus error on an instruction fetch (IBUSERR)"},
    {EXCEPTION_BUS_FAULT, 9, SYMPTOM_ACCESS, "precise data bus error (PRECISERR)"},
    {EXCEPTION_BUS_FAULT, 10, 0, "imprecise data bus error, from an earlier store (IMPRECISERR)"},
    {EXCEPTION_BUS_FAULT, 11, 0, "bus error while unstacking (UNSTKERR)"},
    {EXCEPTION_BUS_FAULT, 12, SYMPTOM_NO_FRAME, "bus error while stacking (STKERR)"},
    {EXCEPTION_BUS_FAULT, 13, 0, "bus error while saving floating-point state (LSPERR)"},
    {EXCEPTION_USAGE_FAULT, 16, SYMPTOM_UNDEFINED, "undefined instruction (UNDEFINSTR)"},
    {EXCEPTION_USAGE_FAULT, 17, SYMPTOM_STATE, "jump without the Thumb bit (INVSTATE)"},
    {EXCEPTION_USAGE_FAULT, 18, 0, "invalid exception return (INVPC)"},
    {EXCEPTION_USAGE_FAULT, 19, 0, "the FPU or coprocessor is off or absent (NOCP)"},
    {EXCEPTION_USAGE_FAULT, 20, SYMPTOM_NO_FRAME | SYMPTOM_LIMIT, "stack overflow (STKOF)"},
    {EXCEPTION_USAGE_FAULT, 24, SYMPTOM_ACCESS, "unaligned access (UNALIGNED)"},
    {EXCEPTION_USAGE_FAULT, 25, SYMPTOM_DIVISION, "division by zero (DIVBYZERO)"},
    {EXCEPTION_SECURE_FAULT, 0, SYMPTOM_FETCH, "invalid Secure entry point (INVEP)"},
    {EXCEPTION_SECURE_FAULT, 1, 0, "invalid integrity signature (INVIS)"},
    {EXCEPTION_SECURE_FAULT, 2, 0, "invalid exception return (INVER)"},
    {EXCEPTION_SECURE_FAULT, 3, SYMPTOM_ACCESS, "Non-secure access to Secure memory (AUVIOL)"},
    {EXCEPTION_SECURE_FAULT, 4, SYMPTOM_FETCH, "invalid jump to Non-secure code (INVTRAN)"},
    {EXCEPTION_SECURE_FAULT, 5, 0, "violation while saving floating-point state (LSPERR)"},
    {EXCEPTION_SECURE_FAULT, 7, 0, "error in lazy floating-point state (LSERR)"},
};

static const struct fault {
    uint8_t exception;
    uint8_t valid_bit; /* of the status, for the address */
    uint32_t status, address;
} faults[] = {
    {EXCEPTION_MEM_MANAGE, 7, CFSR, MMFAR},
    {EXCEPTION_BUS_FAULT, 15, CFSR, BFAR},
    {EXCEPTION_USAGE_FAULT, 0, CFSR, 0},
    {EXCEPTION_SECURE_FAULT, 6, SFSR, SFAR},
};

/* ARMv6-M and the baseline of ARMv8-M have none of these registers, and read them as 0. */
static uint32_t read_status(struct attempt *attempt, uint32_t address)
{
    uint8_t bytes[4];
    if (!attempt_read(attempt, address, bytes, sizeof bytes, MEMORY_REGISTER))
        return 0;
    return (uint32_t)bytes_to_uint(bytes, sizeof bytes, false); /* also on big-endian cores */
}

static void explain(struct attempt *attempt, const struct fault *fault, struct exception *exception)
{
    uint32_t status = read_status(attempt, fault->status);
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        if (flag->exception == fault->exception && status >> flag->bit & 1) {
            cause_add(&exception->cause, "%s", flag->meaning);
            exception->symptoms |= flag->symptom;
        }
    }
    if (fault->address && status >> fault->valid_bit & 1 && !exception->cause.has_address) {
        exception->cause.has_address = true;
        exception->cause.address = read_status(attempt, fault->address);
    }
}

/* These two have their status twice, and Secure code sees the other at an alias. */
static void explain_non_secure(struct attempt *attempt, struct exception *exception)
{
    for (const struct fault *each = faults; each < faults + COUNT_OF(faults); each++) {
        struct fault fault = *each;
        fault.status += NON_SECURE_ALIAS;
        fault.address += fault.address ? NON_SECURE_ALIAS : 0;
        if (fault.exception == EXCEPTION_MEM_MANAGE || fault.exception == EXCEPTION_USAGE_FAULT)
            explain(attempt, &fault, exception);
    }
}

static void explain_hard_fault(struct attempt *attempt, struct registers *handler,
                               bool from_non_secure, struct exception *exception)
{
    uint32_t status = read_status(attempt, HFSR);
    if (status & HFSR_VECTTBL)
        cause_add(&exception->cause, "bus error on reading the vector table (VECTTBL)");
    if (status >> HFSR_DEBUGEVT_BIT)
        cause_add(&exception->cause, "breakpoint with no debugger (DEBUGEVT)");
    if (!(status & HFSR_FORCED)) {
        if (status == 0) /* the core does not say, so these are the usual ones */
            exception->symptoms = ~(unsigned)(SYMPTOM_NO_FRAME | SYMPTOM_LIMIT | SYMPTOM_DIVISION |
                                              SYMPTOM_AFTER_SVC);
        return;
    }
    registers_set(handler, ARM_HFSR, status);
    if (from_non_secure)
        explain_non_secure(attempt, exception);
    for (const struct fault *fault = faults; fault < faults + COUNT_OF(faults); fault++) {
        /* Most cores lack SFSR. */
        if (fault->status != SFSR || (!*exception->cause.message && !attempt->missed))
            explain(attempt, fault, exception);
    }
    if (!*exception->cause.message) {
        cause_add(&exception->cause, "an exception that could not be taken was escalated (FORCED)");
        exception->symptoms = SYMPTOM_AFTER_SVC;
    }
}

static void name(unsigned number, struct cause *cause)
{
    static const char *const names[EXCEPTION_FIRST_IRQ] = {
        [2] = "NMI",        [3] = "HardFault",     [4] = "MemManage", [5] = "BusFault",
        [6] = "UsageFault", [7] = "SecureFault",   [11] = "SVCall",   [14] = "PendSV",
        [15] = "SysTick",   [12] = "DebugMonitor",
    };
    if (number >= EXCEPTION_FIRST_IRQ)
        snprintf(cause->name, sizeof cause->name, "IRQ%u", number - EXCEPTION_FIRST_IRQ);
    else
        cause_name(cause, names[number] ? names[number] : "exception");
}

void exception_diagnose(struct attempt *attempt, unsigned number, bool from_non_secure,
                        struct registers *handler, struct exception *exception)
{
    *exception = (struct exception){.number = number};
    name(number, &exception->cause);
    if (number == EXCEPTION_SVCALL)
        exception->symptoms = SYMPTOM_AFTER_SVC;
    if (handler->known & SLOT_BIT(ARM_HFSR))
        return;
    if (number == EXCEPTION_HARD_FAULT)
        explain_hard_fault(attempt, handler, from_non_secure, exception);
    for (const struct fault *fault = faults; fault < faults + COUNT_OF(faults); fault++) {
        if (fault->exception == number)
            explain(attempt, fault, exception);
    }
}
