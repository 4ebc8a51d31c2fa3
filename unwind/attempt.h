/* One try at a step. Every question to the view goes through here, and if any answer is not yet at
 * hand `missed` is set: whatever was concluded is then thrown away, and the step is tried again
 * after a fetch. So code that asks need not tell "not fetched" from "unreadable", and the first can
 * never select a weaker method. */
#ifndef UNWIND_ATTEMPT_H
#define UNWIND_ATTEMPT_H

#include "unwind/arch.h"
#include "unwind/view.h"

struct row_cache;

struct attempt {
    const struct arch *arch;
    const struct view *view;
    struct row_cache *rows; /* may be NULL */
    bool missed;
    bool starved; /* of memory; this too voids the attempt, and sets `missed` */

    /* The last read that failed. */
    enum { FAILED_NOTHING, FAILED_MEMORY, FAILED_REGISTER } failure;
    uint64_t failed_address;
    uint8_t failed_slot;
};

/* Voids the attempt for lack of memory. Gives false. */
static inline bool attempt_starve(struct attempt *attempt)
{
    attempt->missed = attempt->starved = true;
    return false;
}

/* Each gives false or NULL where there is no answer. */

bool attempt_read(struct attempt *attempt, uint64_t address, void *bytes, size_t size,
                  enum memory_use use);
/* An integer of up to 8 bytes on the stack. */
bool attempt_load(struct attempt *attempt, uint64_t address, size_t size, uint64_t *value);
/* From the file that covers `address`, or else from the target. */
bool attempt_read_code(struct attempt *attempt, uint64_t address, void *bytes, size_t size);

/* A register of the thread as it stands, also one that has no slot. */
bool attempt_read_register(struct attempt *attempt, const char *names, size_t size,
                           uint64_t *value);

const struct module *attempt_module(struct attempt *attempt, uint64_t address);
/* Whether any module has an executable segment there. */
bool attempt_has_code_at(struct attempt *attempt, uint64_t address);
/* For a frame whose code neither a file nor the target gives. */
enum lost_code attempt_lost_code(const struct attempt *attempt, const struct frame *frame);
/* The module's contents, with `parts` ready. `module` may be NULL. */
const struct contents *attempt_contents(struct attempt *attempt, const struct module *module,
                                        unsigned parts);
const struct symbol *attempt_symbol(struct attempt *attempt, const struct module *module,
                                    uint64_t address);

static inline uint64_t module_file_address(const struct arch *arch, const struct module *module,
                                           uint64_t address)
{
    return arch_wrap(arch, address - module->bias);
}

/* Whether `address` lies in an executable segment. `module` may be NULL. */
bool module_has_code_at(const struct arch *arch, const struct module *module, uint64_t address);

#endif
