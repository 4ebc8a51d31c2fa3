#include "unwind/kernel.h"

#include "unwind/core_layout.h"
#include "unwind/judge.h"
#include "unwind/tables/orc.h"

#include <stdio.h>
#include <stdlib.h>

const char *kernel_function_of(struct attempt *attempt, const struct frame *frame)
{
    const struct symbol *symbol =
        attempt_symbol(attempt, frame->module, frame_lookup_address(frame));
    return symbol ? symbol->name : "";
}

bool kernel_is_exit(struct attempt *attempt, const struct frame *frame)
{
    if (!attempt->view->kernel || !attempt->arch->kernel->exits)
        return false;
    const struct symbol *symbol = attempt_symbol(attempt, frame->module, frame->pc);
    return symbol && word_list_has(attempt->arch->kernel->exits, symbol->name) &&
           symbol->address == module_file_address(attempt->arch, frame->module, frame->pc);
}

bool kernel_is_root(struct attempt *attempt, const struct frame *frame)
{
    const char *name = attempt->view->kernel ? kernel_function_of(attempt, frame) : "";
    return *name && (word_list_has(attempt->view->kernel->roots, name) ||
                     word_list_has(attempt->arch->kernel->roots, name));
}

bool kernel_calibrate_orc(struct attempt *attempt, struct orc_table *table, uint64_t function)
{
    return orc_calibrate(attempt, table, function);
}

bool kernel_has_saved(struct attempt *attempt, const struct frame *frame)
{
    enum { LONGEST_ENTRY = 1024 };
    struct code code = code_around(attempt, frame);
    struct operation next;
    uint64_t at;
    if (!frame->exact || kernel_is_exit(attempt, frame))
        return true;
    if (!code_symbol(&code, frame->pc, &at) || frame->pc - at > LONGEST_ENTRY)
        return false;
    for (; at < frame->pc && !attempt->missed; at += next.size) {
        code_decode(&code, (struct code_address){at, frame->isa}, 0, &next);
        if (flow_is_call(next.main.flow))
            return true;
    }
    return false;
}

enum trap_finding kernel_cross(struct attempt *attempt, uint64_t saved, const char *name,
                               struct boundary *boundary)
{
    const struct arch *arch = attempt->arch;
    for (const struct saved_run *run = arch->core->status; run->count; run++) {
        for (unsigned i = 0; i < run->count; i++)
            registers_set_saved(&boundary->interrupted, (uint8_t)(run->slot + i),
                                saved + (uint64_t)(run->cell + i * run->step) * arch->word_size);
    }
    boundary->basis = BASIS_SURE;
    snprintf(boundary->cause.name, sizeof boundary->cause.name, "%s", name);
    boundary->crossed = boundary->follows_frame = true;
    return TRAP_FOUND;
}

enum trap_finding kernel_end_in_passage(struct boundary *boundary)
{
    boundary->follows_frame = true;
    ending_set(&boundary->end, END_MISSING_REGISTER,
               "the CPU is just entering or leaving the kernel, and the stub hides the other "
               "side's registers; look again");
    return TRAP_FOUND;
}

bool kernel_note(const char *notes, const char *key, uint64_t *value)
{
    char lead[64];
    size_t length = (size_t)snprintf(lead, sizeof lead, "\n%s=", key);
    const char *line = strstr(notes, lead);
    /* Addresses are in hex, with no prefix. */
    if (line)
        *value = strtoull(line + length, NULL, strncmp(key, "SYMBOL", 6) == 0 ? 16 : 0);
    return line != NULL;
}
