#include "unwind/signal_cause.h"

#include <stdio.h>
#include <string.h>

enum { LAST_SIGNAL = 127 };

static const char usual_names[] =
    "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM "
    "TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM "
    "PROF WINCH IO PWR SYS";

bool signal_name(const struct signal_abi *abi, uint64_t number, struct cause *cause)
{
    if (number < 1 || number > LAST_SIGNAL)
        return false;
    const char *name = abi->names ? abi->names : usual_names;
    for (uint64_t i = 1; name && i < number; i++)
        name = strchr(name + 1, ' ');
    if (name) {
        name += *name == ' ';
        snprintf(cause->name, sizeof cause->name, "SIG%.*s", (int)strcspn(name, " "), name);
    } else {
        snprintf(cause->name, sizeof cause->name, "SIG%d", (int)number);
    }
    return true;
}

bool signal_info_parse(const struct arch *arch, struct span bytes, struct signal_info *info)
{
    struct cursor fields = cursor_over(bytes.bytes, bytes.size, arch->big_endian);
    info->number = cursor_u32(&fields);
    uint32_t second = cursor_u32(&fields), third = cursor_u32(&fields);
    info->code = (int32_t)(arch->signals->code_before_errno ? second : third);
    cursor_skip(&fields, arch->word_size - 4U);
    info->address = cursor_uint(&fields, arch->word_size);
    return !fields.failed;
}

static bool read_info(struct attempt *attempt, uint64_t address, struct signal_info *info)
{
    uint8_t bytes[24];
    struct span start = {.bytes = bytes, .size = 8 + 2U * attempt->arch->word_size};
    return attempt_read(attempt, address, bytes, start.size, MEMORY_STACK) &&
           signal_info_parse(attempt->arch, start, info);
}

bool signal_may_be_fault(const char *name)
{
    return word_list_has("SIGSEGV SIGBUS SIGILL SIGFPE", name);
}

bool signal_has_address(const struct signal_info *info, const char *name)
{
    return info->code > SENT_BY_KILL && info->code < SENT_BY_KERNEL && signal_may_be_fault(name);
}

/* A trampoline ends with a system call, so it shows what one looks like. */
static bool follows_system_call(struct attempt *attempt, const struct trampoline *code, uint64_t pc)
{
    size_t first = code->later[0].offset / code->unit_size;
    for (size_t i = first; i < code->unit_count; i++) {
        uint8_t unit[sizeof *code->units];
        if (!attempt_read_code(attempt, pc - (code->unit_count - i) * code->unit_size, unit,
                               code->unit_size) ||
            bytes_to_uint(unit, code->unit_size, arch_code_is_big_endian(attempt->arch)) !=
                code->units[i])
            return false;
    }
    return true;
}

/* Whether the thread was interrupted just as it sent itself this signal, or at this fault. */
static bool is_borne_out(struct attempt *attempt, const struct signal_place *place,
                         const struct registers *interrupted, const struct signal_info *info,
                         const struct cause *cause)
{
    const struct arch *arch = attempt->arch;
    const struct signal_abi *abi = arch->signals;
    uint64_t pc, value;
    if (!registers_get(attempt, interrupted, arch->pc, &pc))
        return false;
    if (follows_system_call(attempt, &place->layout->code, pc))
        return (info->code == SENT_BY_KILL || info->code == SENT_BY_TGKILL) &&
               registers_get(attempt, interrupted, abi->result_slot, &value) && value == 0 &&
               registers_get(attempt, interrupted,
                             info->code == SENT_BY_KILL ? abi->kill_slot : abi->tgkill_slot,
                             &value) &&
               (uint32_t)value == info->number;
    if (!signal_has_address(info, cause->name) ||
        !abi->may_be_fault(attempt, place->context, interrupted, info->address))
        return false;
    return info->address == pc ||
           (word_list_has("SIGSEGV SIGBUS", cause->name) &&
            attempt_load(attempt, place->context + (uint64_t)abi->fault_cell * arch->word_size,
                         arch->word_size, &value) &&
            value == info->address);
}

void signal_find_cause(struct attempt *attempt, const struct signal_place *place,
                       const struct registers *interrupted, struct cause *cause)
{
    const struct signal_frame *layout = place->layout;
    const struct signal_abi *abi = attempt->arch->signals;
    uint64_t number = 0;
    if (layout->number_at && attempt_load(attempt, place->base + layout->number_at, 4, &number))
        signal_name(abi, number, cause);

    struct signal_info info;
    struct cause told = {0};
    if (layout->info == SIGINFO_NONE || !read_info(attempt, place->base + layout->info_at, &info) ||
        (layout->number_at && info.number != number) || !signal_name(abi, info.number, &told))
        return;
    if (layout->info == SIGINFO_MAYBE && !is_borne_out(attempt, place, interrupted, &info, &told))
        return;
    told.has_address = signal_has_address(&info, told.name);
    told.address = info.address;
    *cause = told;
}
