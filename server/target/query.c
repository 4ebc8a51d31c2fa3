/* What clients ask about a target. */
#include "server/stacks/capture.h"
#include "server/stacks/values.h"
#include "server/target/internal.h"

#include <inttypes.h>
#include <stdlib.h>

/* A core leaves out what the files have. */
static enum reading read_from_file(struct target *target, uint64_t address, uint8_t *bytes,
                                   size_t length, struct error *error)
{
    const struct module *place;
    if (!modules_resolve(&target->modules, target->source, address, error))
        return READ_FAILED;
    return modules_peek(&target->modules, address, &place) == PRESENT &&
                   module_read_constant(module_of(place), address, bytes, length)
               ? READ_OK
               : READ_ABSENT;
}

static bool read_memory(struct target *target, uint64_t address, uint8_t *bytes, size_t length,
                        bool device, struct error *error)
{
    struct source *source = target->source;
    if (!target_hold(target, error))
        return false;
    uint64_t last = address + length - 1;
    enum reading reading = READ_ABSENT;
    if (length == 0)
        reading = READ_OK;
    else if (last >= address && last == arch_wrap(target->source->arch, last))
        reading = source->methods->read_exactly
                      ? source->methods->read_exactly(source, address, bytes, length, device, error)
                      : source_read_for(source, address, bytes, length, MEMORY_REQUESTED, error);
    if (reading == READ_ABSENT && !target->stub)
        reading = read_from_file(target, address, bytes, length, error);
    target_let_go(target);
    const char *refusal = source_refusal(target->source, address, length, MEMORY_REQUESTED);
    if (reading == READ_ABSENT && refusal && !device)
        error_set(error, ERROR_UNREADABLE,
                  "the range of %zu bytes at 0x%" PRIx64 " %s; 'device' has it read all the same",
                  length, address, refusal);
    else if (reading == READ_ABSENT)
        error_set(error, ERROR_UNREADABLE,
                  "cannot read %zu bytes at 0x%" PRIx64 "; check that all of them are mapped",
                  length, address);
    return reading == READ_OK;
}

uint8_t *target_read_memory(struct target *target, uint64_t address, size_t length, bool device,
                            struct error *error)
{
    if (length > READ_MEMORY_LIMIT) {
        error_set(error, ERROR_LIMIT, "at most %d bytes are read at once; ask for fewer",
                  READ_MEMORY_LIMIT);
        return NULL;
    }
    uint8_t *bytes = malloc(length + 1);
    if (bytes ? read_memory(target, address, bytes, length, device, error) : error_no_memory(error))
        return bytes;
    free(bytes);
    return NULL;
}

struct stacks *target_collect(struct target *target, const struct backtrace_options *options,
                              struct error *error)
{
    struct stacks *stacks =
        options_check_values(options, error) ? stacks_new(&target->walks, options, error) : NULL;
    if (!stacks)
        return NULL;
    bool held = target_hold(target, error);
    stacks_note_stop(stacks, target->source);
    bool collected =
        held ? stacks_collect(stacks, &target->walks, options, error) : error->kind == ERROR_EXITED;
    if (held && collected)
        collected = (options->snapshot ? capture_snapshot : stacks_read_values)(
            stacks, &target->walks, options, error);
    if (held)
        target_let_go(target);
    if (collected)
        return stacks;
    stacks_free(stacks);
    return NULL;
}

struct stub_stats target_stats(const struct target *target)
{
    return target->stub ? stub_stats(target->stub) : (struct stub_stats){0};
}

struct stop target_status(const struct target *target)
{
    return target->source->stop;
}

bool target_is_alive(const struct target *target)
{
    return source_is_alive(target->source);
}

bool target_is_process(const struct target *target)
{
    return target->source->traits.is_process;
}

bool target_can_be_interrupted(const struct target *target)
{
    return !target->stub || stub_can_be_interrupted(target->stub);
}

bool target_discards_code(const struct target *target)
{
    return target->stub && stub_emulator(target->stub);
}

bool target_was_found_halted(const struct target *target)
{
    return target->stub && stub_was_found_halted(target->stub);
}
