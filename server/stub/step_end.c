#include "server/stub/step_end.h"

#include "server/stub/internal.h"
#include "unwind/analysis/instruction.h"

bool step_begin(struct step_origin *origin, struct stub *stub, int64_t thread, struct error *error)
{
    const struct arch *arch = stub->source.arch;
    enum reading reading = READ_ABSENT;
    if (arch->delay_slot || rsp_may_trap_late(stub->rsp))
        reading = source_read_register(&stub->source, thread, arch->pc, &origin->pc, error);
    origin->known = reading == READ_OK;
    origin->is_repeated = false;
    return reading != READ_FAILED;
}

/* Whether what was stepped has a delay slot, and that lies at `pc`. */
static enum reading check_for_slot(struct stub *stub, uint64_t origin, uint64_t pc,
                                   bool *is_in_slot, struct error *error)
{
    const struct arch *arch = stub->source.arch;
    struct code_address at = arch_code_address(arch, origin);
    uint8_t code[LOOKAHEAD];
    size_t size = (size_t)(pc - origin);
    enum reading reading = source_read(&stub->source, at.address, code, size, error);
    if (reading != READ_OK)
        return reading;
    uint32_t flags = stub->owner->flags_at(stub->context, at.address);
    struct instruction stepped;
    instruction_decode(arch, (struct span){code, size, at.address},
                       arch_isa_in_file(arch, at.isa, flags), 0, &stepped);
    *is_in_slot = stepped.delay != DELAY_NONE && stepped.size == size;
    return READ_OK;
}

bool step_check(struct step_origin *origin, struct stub *stub, bool may_be_late, bool *unfinished,
                struct error *error)
{
    const struct arch *arch = stub->source.arch;
    *unfinished = false;
    if (!origin->known)
        return true;
    origin->known = false;
    uint64_t pc;
    enum reading reading =
        source_read_register(&stub->source, stub->source.stopped_thread, arch->pc, &pc, error);
    if (reading == READ_OK && may_be_late && pc == origin->pc && !origin->is_repeated) {
        *unfinished = origin->known = origin->is_repeated = true;
        return true;
    }
    if (reading == READ_OK && arch->delay_slot && pc - origin->pc - 1 < arch->delay_slot)
        reading = check_for_slot(stub, origin->pc, pc, unfinished, error);
    return reading != READ_FAILED;
}
