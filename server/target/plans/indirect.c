#include "server/target/plans/indirect.h"

#include "server/loop/pool.h"
#include "server/target/internal.h"
#include "server/target/plans/search.h"
#include "server/target/plans/stride.h"
#include "unwind/value_abi.h"

static bool is_resolver(const struct goal *goal, uint64_t address)
{
    const struct point *resolvers = goal->resolvers.items;
    for (size_t i = 0; i < goal->resolvers.count; i++) {
        if (resolvers[i].address == address)
            return true;
    }
    return false;
}

/* NULL for an address in none that has an image. */
static bool find_module(struct target *target, uint64_t address,
                        const struct target_module **module, struct error *error)
{
    const struct module *place = NULL;
    bool resolved = modules_resolve(&target->modules, target->source, address, error);
    *module = resolved && modules_peek(&target->modules, address, &place) == PRESENT &&
                      module_of(place)->image
                  ? module_of(place)
                  : NULL;
    return resolved;
}

static bool note_choice(struct target *target, struct goal *goal,
                        const struct target_module *module, uint64_t pointer, struct error *error)
{
    const struct arch *arch = target->source->arch;
    struct place_search search = goal_search(target, goal, module->image);
    if (!search.finding)
        return error_no_memory(error);
    if (!image_find_pointee(module->image, module_file_address(arch, &module->place, pointer),
                            &search.choice) ||
        is_resolver(goal, arch_wrap(arch, search.choice.address + module->place.bias)))
        return true;
    pool_run(place_search_add_choice, &search);
    goal->has_choice |= search.is_done;
    return search.is_done || error_no_memory(error);
}

/* Until it is bound, a slot leads to a stub of its own module's. Another module's may also lead to
 * the program's stub. The vDSO has no resolver, but may be chosen. */
static bool read_slot(struct target *target, struct goal *goal, const struct target_module *user,
                      const struct function_slot *slot, struct error *error)
{
    const struct arch *arch = target->source->arch;
    const struct target_module *module;
    uint64_t bias = user->place.bias, pointer;
    enum reading reading = source_read_words(target->source, arch_wrap(arch, slot->address + bias),
                                             &pointer, 1, error);
    if (reading != READ_OK || pointer == slot->first_value ||
        pointer == arch_wrap(arch, slot->first_value + bias))
        return reading != READ_FAILED;
    if (!find_module(target, pointer, &module, error))
        return false;
    const struct finding *finding = module ? goal_finding(goal, module->image) : NULL;
    bool is_choice = module && (module->has_no_file || (finding && finding->resolver_count)) &&
                     (module != user || slot->is_surely_late);
    return !is_choice || note_choice(target, goal, module, pointer, error);
}

bool indirect_read_slots(struct target *target, struct goal *goal, struct error *error)
{
    const struct module_list *list = &target->modules;
    if (!goal->resolvers.count || goal->has_choice || !target->source->traits.is_process)
        return true;
    for (size_t i = 0; i < list->count && !goal->has_choice; i++) {
        const struct target_module *user = list->modules[i];
        struct finding *finding = goal_finding(goal, user->image);
        if (!finding || !(finding->resolver_count || finding->is_imported))
            continue;
        if (!finding->has_slots)
            pool_run(place_search_add_slots,
                     &(struct place_search){.parts = &goal->parts, .finding = finding});
        const struct finding copy = *finding; /* they move when one is added */
        for (size_t j = 0; j < copy.slot_count && !goal->has_choice; j++) {
            if (!read_slot(target, goal, user, &copy.slots[j], error))
                return false;
        }
    }
    return !goal->has_choice || goal_locate(target, goal, error);
}

bool indirect_watches(const struct goal *goal, uint64_t address)
{
    return is_resolver(goal, address) ||
           (goal->resolving.is_awaited && goal->resolving.back.address == address);
}

bool indirect_insert(struct target *target, const struct goal *goal, enum plan_role role,
                     struct error *error)
{
    const struct point *resolvers = goal->resolvers.items;
    for (size_t i = 0; i < goal->resolvers.count; i++) {
        if (!breakpoints_add(target->stub, role, resolvers[i], URGENCY_NEEDED, error))
            return false;
    }
    return !goal->resolving.is_awaited ||
           breakpoints_add(target->stub, role, goal->resolving.back, URGENCY_NEEDED, error);
}

static bool await_return(struct target *target, struct goal *goal, int64_t thread,
                         struct error *error)
{
    walks_clear(&target->walks);
    const struct walk *walk =
        stride_look(&(struct stride){.target = target, .thread = thread}, 2, error);
    const struct frame *caller = walk && walk->count > 1 ? &walk->frames[1] : NULL;
    if (caller && !caller->guess)
        goal->resolving =
            (struct resolving){true, thread,
                               point_at(target->source->arch, caller->module,
                                        (struct code_address){caller->pc, caller->isa})};
    walks_clear(&target->walks);
    return walk;
}

bool indirect_take(struct target *target, struct goal *goal, const struct event *event,
                   struct error *error)
{
    const struct arch *arch = target->source->arch;
    if (is_resolver(goal, event->pc))
        return await_return(target, goal, event->thread, error);
    if (!indirect_watches(goal, event->pc) || event->thread != goal->resolving.thread)
        return true;
    goal->resolving.is_awaited = false;
    const struct target_module *module;
    uint64_t pointer;
    enum reading reading =
        source_read_register(target->source, event->thread,
                             arch_slot_of_dwarf(arch, arch->values->result), &pointer, error);
    if (reading != READ_OK)
        return reading == READ_ABSENT;
    return find_module(target, pointer, &module, error) &&
           (!module || note_choice(target, goal, module, pointer, error));
}
