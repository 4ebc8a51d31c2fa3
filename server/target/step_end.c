#include "server/target/step_end.h"

#include "unwind/analysis/instruction.h"

bool step_begin(struct step_origin *origin, struct stub *stub, int64_t thread, struct error *error)
{
    const struct arch *arch = stub->arch;
    enum reading reading = READ_ABSENT;
    if (arch->delay_slot || rsp_may_trap_late(stub->rsp))
        reading = stub_read_register(stub, thread, arch->pc, &origin->pc, error);
    origin->known = reading == READ_OK;
    origin->is_repeated = false;
    return reading != READ_FAILED;
}

/* Whether what was stepped has a delay slot, and that lies at `pc`. */
static enum reading check_for_slot(struct stub *stub, const struct module_list *modules,
                                   uint64_t origin, uint64_t pc, bool *is_in_slot,
                                   struct error *error)
{
    const struct arch *arch = stub->arch;
    struct code_address at = arch_code_address(arch, origin);
    const struct module *module = NULL;
    uint8_t code[LOOKAHEAD];
    size_t size = (size_t)(pc - origin);
    enum reading reading = stub_read(stub, at.address, code, size, error);
    if (reading != READ_OK)
        return reading;
    bool has_file = modules_peek(modules, at.address, &module) == PRESENT;
    struct instruction stepped;
    instruction_decode(arch, (struct span){code, size, at.address},
                       arch_isa_in_file(arch, at.isa, has_file ? module->contents->flags : 0), 0,
                       &stepped);
    *is_in_slot = stepped.delay != DELAY_NONE && stepped.size == size;
    return READ_OK;
}

bool step_check(struct step_origin *origin, struct stub *stub, const struct module_list *modules,
                int64_t thread, bool may_be_late, bool *unfinished, struct error *error)
{
    const struct arch *arch = stub->arch;
    *unfinished = false;
    if (!origin->known)
        return true;
    origin->known = false;
    uint64_t pc;
    enum reading reading = stub_read_register(stub, thread, arch->pc, &pc, error);
    if (reading == READ_OK && may_be_late && pc == origin->pc && !origin->is_repeated) {
        *unfinished = origin->known = origin->is_repeated = true;
        return true;
    }
    if (reading == READ_OK && arch->delay_slot && pc - origin->pc - 1 < arch->delay_slot)
        reading = check_for_slot(stub, modules, origin->pc, pc, unfinished, error);
    return reading != READ_FAILED;
}
