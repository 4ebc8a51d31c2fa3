/* ESR_ELx in words, after the Architecture Reference Manual's description of that register. */
#include "arch/aarch64/traps.h"

#include "arch/table.h"
#include "unwind/analysis/instruction.h"

#include <inttypes.h>
#include <stdio.h>

enum trap_detail { PLAIN, NUMBERED_CALL, ADDRESS, FETCH_ABORT, DATA_ABORT };

static const struct exception_class {
    uint8_t first, last;
    enum trap_detail detail;
    const char *name;
} classes[] = {
    {0x00, 0x00, PLAIN, "undefined instruction"},
    {0x01, 0x01, PLAIN, "trapped WFI or WFE"},
    {0x07, 0x07, PLAIN, "trapped floating-point access"},
    {0x0d, 0x0d, PLAIN, "branch target exception"},
    {0x0e, 0x0e, PLAIN, "illegal execution state"},
    {0x11, 0x11, NUMBERED_CALL, "supervisor call"},
    {0x15, 0x15, NUMBERED_CALL, "supervisor call"},
    {0x16, 0x16, NUMBERED_CALL, "hypervisor call"},
    {0x17, 0x17, NUMBERED_CALL, "secure monitor call"},
    {0x18, 0x18, PLAIN, "trapped system instruction"},
    {0x19, 0x19, PLAIN, "trapped SVE access"},
    {0x1c, 0x1c, PLAIN, "pointer authentication failure"},
    {0x20, 0x21, FETCH_ABORT, "instruction abort"},
    {0x22, 0x22, ADDRESS, "pc alignment fault"},
    {0x24, 0x25, DATA_ABORT, "data abort"},
    {0x26, 0x26, PLAIN, "sp alignment fault"},
    {0x2c, 0x2c, PLAIN, "floating-point exception"},
    {0x30, 0x31, PLAIN, "hardware breakpoint"},
    {0x32, 0x33, PLAIN, "software step"},
    {0x34, 0x35, ADDRESS, "watchpoint"},
    {0x3c, 0x3c, NUMBERED_CALL, "breakpoint instruction"},
};

static const struct exception_class *class_of(uint32_t syndrome)
{
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (syndrome >> 26 >= classes[i].first && syndrome >> 26 <= classes[i].last)
            return &classes[i];
    }
    return NULL;
}

static const char *fault_status_name(unsigned status)
{
    static const char *const by_level[] = {"address size fault", "translation fault",
                                           "access flag fault", "permission fault"};
    if (status < 0x10)
        return by_level[status / 4];
    if (status == 0x11)
        return "tag check fault";
    if (status < 0x18)
        return "external abort";
    return status == 0x21 ? "alignment fault" : "fault";
}

static void describe_syndrome(const struct exception_class *class, const struct registers *entry,
                              struct cause *cause)
{
    enum { WRITE = 1 << 6, ADDRESS_NOT_VALID = 1 << 10 };
    uint32_t syndrome = (uint32_t)entry->values[A64_ESR];
    bool is_abort = class->detail >= FETCH_ABORT;
    char what[64] = "", where[32] = "";
    if (class->detail == NUMBERED_CALL)
        snprintf(what, sizeof what, "number %u", bit_field(syndrome, 15, 0));
    else if (is_abort)
        snprintf(what, sizeof what, "%s on %s", fault_status_name(bit_field(syndrome, 5, 0)),
                 class->detail == FETCH_ABORT ? "a fetch"
                 : syndrome & WRITE           ? "a write"
                                              : "a read");
    cause->has_address = class->detail >= ADDRESS && a64_knows(entry, A64_FAR) &&
                         !(is_abort && syndrome & ADDRESS_NOT_VALID);
    if (cause->has_address) {
        cause->address = entry->values[A64_FAR];
        snprintf(where, sizeof where, "%sat 0x%" PRIx64, *what ? " " : "", cause->address);
    }
    snprintf(cause->name, sizeof cause->name, "%s", class->name);
    snprintf(cause->message, sizeof cause->message, "%s%s%sESR 0x%" PRIx32, what, where,
             *what || *where ? "; " : "", syndrome);
}

void a64_describe_trap(unsigned kinds, const struct registers *entry, struct cause *cause)
{
    static const char *const names[] = {"synchronous exception", "IRQ", "FIQ", "SError"};
    bool is_certain = __builtin_popcount(kinds) == 1;
    bool has_syndrome = kinds & 1u << KIND_SYNCHRONOUS && a64_knows(entry, A64_ESR);
    uint32_t syndrome = (uint32_t)entry->values[A64_ESR];
    const struct exception_class *class = has_syndrome ? class_of(syndrome) : NULL;
    if (is_certain && class) {
        describe_syndrome(class, entry, cause);
        return;
    }
    snprintf(cause->name, sizeof cause->name, "%s",
             is_certain ? names[__builtin_ctz(kinds)] : "exception");
    /* An interrupt leaves ESR as it was. */
    if (class && syndrome != 0)
        snprintf(cause->message, sizeof cause->message,
                 "an interrupt, or else what ESR 0x%" PRIx32 " says: %s", syndrome, class->name);
    else if (has_syndrome && is_certain)
        snprintf(cause->message, sizeof cause->message, "ESR 0x%" PRIx32, syndrome);
    else
        snprintf(cause->message, sizeof cause->message, "handler called");
}

bool a64_is_fault(uint32_t syndrome)
{
    enum { UNKNOWN, BRANCH_TARGET = 0x0d, ILLEGAL_STATE, AUTHENTICATION = 0x1c };
    enum { FIRST_ABORT = 0x20, SERROR = 0x2f, BREAKPOINT_INSTRUCTION = 0x3c };
    uint32_t class = syndrome >> 26;
    return (class == UNKNOWN && syndrome != 0) || class == BRANCH_TARGET ||
           class == ILLEGAL_STATE || class == AUTHENTICATION ||
           (class >= FIRST_ABORT && class <= SERROR) || class == BREAKPOINT_INSTRUCTION;
}
