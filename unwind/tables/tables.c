#include "unwind/tables/tables.h"

#include "unwind/array.h"
#include "unwind/follow.h"
#include "unwind/tables/dwarf/cfi.h"
#include "unwind/tables/exidx.h"
#include "unwind/tables/orc.h"
#include "unwind/tables/pdr.h"
#include "unwind/tables/sframe.h"

static enum lookup find_in_eh_frame(const struct contents *contents, const struct arch *arch,
                                    uint64_t address, struct row *row, struct damage *damage)
{
    return contents->eh_frame ? cfi_find_row(contents->eh_frame, arch, address, row, damage)
                              : LOOKUP_NONE;
}

static enum lookup find_in_debug_frame(const struct contents *contents, const struct arch *arch,
                                       uint64_t address, struct row *row, struct damage *damage)
{
    return contents->debug_frame ? cfi_find_row(contents->debug_frame, arch, address, row, damage)
                                 : LOOKUP_NONE;
}

static bool start_in_eh_frame(const struct contents *contents, const struct arch *arch,
                              uint64_t address, uint64_t *start)
{
    (void)arch;
    uint64_t end;
    return contents->eh_frame && cfi_find_range(contents->eh_frame, address, start, &end);
}

static bool start_in_debug_frame(const struct contents *contents, const struct arch *arch,
                                 uint64_t address, uint64_t *start)
{
    (void)arch;
    uint64_t end;
    return contents->debug_frame && cfi_find_range(contents->debug_frame, address, start, &end);
}

/* DWARF leads because its ranges are exact and it is right at every instruction. */
static const struct table {
    enum method method;
    enum part part;
    enum lookup (*find_row)(const struct contents *contents, const struct arch *arch,
                            uint64_t address, struct row *row, struct damage *damage);
    bool (*find_start)(const struct contents *contents, const struct arch *arch, uint64_t address,
                       uint64_t *start);
} tables[] = {
    {METHOD_CFI, PART_TABLES, find_in_eh_frame, start_in_eh_frame},
    {METHOD_CFI, PART_DEBUG_FRAME, find_in_debug_frame, start_in_debug_frame},
    {METHOD_SFRAME, PART_TABLES, sframe_find_row, sframe_find_start},
    {METHOD_EXIDX, PART_TABLES, exidx_find_row, NULL}, /* linkers merge its entries */
    {METHOD_PDR, PART_PDR, pdr_find_row, pdr_find_start},
};

struct filling {
    struct attempt *attempt;
    uint64_t bias;
};

static bool read_target(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct filling *filling = context;
    return attempt_read(filling->attempt, address + filling->bias, bytes, size, MEMORY_OTHER);
}

/* The module's contents, with `table` ready for a look-up of `address`. */
static const struct contents *open_table(struct attempt *attempt, const struct module *module,
                                         const struct table *table, uint64_t address)
{
    const struct contents *contents = attempt_contents(attempt, module, table->part);
    if (!contents || table->find_row != find_in_eh_frame || !contents->eh_frame)
        return contents;
    cfi_fill(contents->eh_frame, address, read_target, &(struct filling){attempt, module->bias});
    return attempt->missed ? NULL : contents;
}

static bool find_in_kernel(struct attempt *attempt, uint64_t address, struct row *row,
                           enum method *method)
{
    const struct kernel_code *kernel = attempt->view->kernel;
    if (!kernel || address < kernel->text.start || address >= kernel->text.end)
        return false;
    *method = kernel->orc.count ? METHOD_ORC : METHOD_EXIDX;
    return kernel->orc.count ? orc_find_row(attempt, &kernel->orc, address, row) == ORC_CALL
                             : exidx_find_live_row(attempt, kernel->exidx, address, row);
}

bool tables_find_row(struct attempt *attempt, const struct frame *frame, struct row *row,
                     enum method *method)
{
    const struct module *module = frame->module;
    if (!frame_in_known_code(attempt, frame))
        return false;
    uint64_t address = module_file_address(attempt->arch, module, frame_lookup_address(frame));
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const struct contents *contents = open_table(attempt, module, &tables[i], address);
        if (!contents)
            return false;
        struct damage damage;
        enum lookup found = tables[i].find_row(contents, attempt->arch, address, row, &damage);
        if (found == LOOKUP_FOUND) {
            *method = tables[i].method;
            return true;
        }
        if (found == LOOKUP_DAMAGED)
            attempt->view->report_damage(attempt->view->context, module, &damage);
    }
    return find_in_kernel(attempt, frame_lookup_address(frame), row, method);
}

bool tables_function_start(struct attempt *attempt, const struct frame *frame, uint64_t *start)
{
    const struct module *module = frame->module;
    if (!frame_in_known_code(attempt, frame))
        return false;
    uint64_t address = module_file_address(attempt->arch, module, frame_lookup_address(frame));
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const struct contents *contents = open_table(attempt, module, &tables[i], address);
        if (!contents)
            return false;
        if (tables[i].find_start && tables[i].find_start(contents, attempt->arch, address, start)) {
            *start = arch_wrap(attempt->arch, *start + module->bias);
            return true;
        }
    }
    return false;
}
