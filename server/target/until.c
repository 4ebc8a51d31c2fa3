#include "server/json.h"
#include "server/loop/pool.h"
#include "server/target/internal.h"
#include "server/warnings.h"

#include <stdlib.h>
#include <string.h>

static struct breakpoint *breakpoint_at(struct until *until, uint64_t address)
{
    for (size_t i = 0; i < until->count; i++) {
        if (until->breakpoints[i].address == address)
            return &until->breakpoints[i];
    }
    return NULL;
}

static bool put(struct target *target, struct breakpoint *breakpoint, bool inserted,
                struct error *error)
{
    struct rsp_client *rsp = target->stub.rsp;
    struct rsp_error failure;
    bool is_ram = policy_is_ram(&target->stub.policy, target->stub.arch, breakpoint->address);
    if (breakpoint->inserted == inserted)
        return true;
    if (!(inserted
              ? rsp_insert_breakpoint(rsp, breakpoint->address, breakpoint->kind, is_ram, &failure)
              : rsp_remove_breakpoint(rsp, breakpoint->address, &failure)))
        return stub_fail(&target->stub, &failure, error);
    breakpoint->inserted = inserted;
    return true;
}

/* `module` may be NULL. */
static bool add(struct target *target, const struct module *module, struct code_address code,
                bool watches_loader, struct error *error)
{
    struct until *until = &target->until;
    const struct arch *arch = target->stub.arch;
    if (breakpoint_at(until, code.address))
        return true;
    if (until->count == BREAKPOINT_LIMIT)
        return error_set(error, ERROR_LIMIT, "more than %d functions have that name; be exact",
                         BREAKPOINT_LIMIT);
    struct span held = {0};
    if (module)
        held = contents_bytes_at(module->contents, module_file_address(arch, module, code.address));
    struct breakpoint *breakpoint = &until->breakpoints[until->count++];
    *breakpoint = (struct breakpoint){
        .address = code.address,
        .kind = arch_breakpoint_kind(
            arch, arch_isa_in_file(arch, code.isa, module ? module->contents->flags : 0),
            held.size >= 2 ? held.bytes : NULL),
        .watches_loader = watches_loader};
    return put(target, breakpoint, true, error);
}

struct search {
    struct image *image;
    const char *name;
    struct symbol found[BREAKPOINT_LIMIT + 1];
    size_t count;
};

static void find_functions(void *argument)
{
    struct search *search = argument;
    search->count =
        image_find_functions(search->image, search->name, search->found, BREAKPOINT_LIMIT + 1);
}

/* Adds to `*count` how many it found. */
static bool add_functions(struct target *target, const struct target_module *module,
                          const char *name, bool watches_loader, size_t *count, struct error *error)
{
    struct search search = {.image = module ? module->image : NULL, .name = name};
    if (!search.image)
        return true;
    pool_run(find_functions, &search);
    for (size_t i = 0; i < search.count && i <= BREAKPOINT_LIMIT; i++) {
        const struct symbol *symbol = &search.found[i];
        uint64_t address = symbol->address + symbol->local_entry + module->place.bias;
        struct code_address code = {arch_wrap(target->stub.arch, address), symbol->isa};
        if (!add(target, &module->place, code, watches_loader, error))
            return false;
    }
    *count += search.count;
    return true;
}

static bool add_from_libraries(struct target *target, const char *name, size_t *count,
                               struct error *error)
{
    struct module_list *list = &target->modules;
    if (!modules_open_all(list, &target->stub, error))
        return false;
    for (size_t i = 0; i < list->count; i++) {
        const struct target_module *module = list->modules[i];
        /* The dynamic linker has private copies of malloc and the like. */
        if (module != list->interpreter && !module->has_no_file &&
            !add_functions(target, module, name, false, count, error))
            return false;
    }
    return true;
}

struct import_search {
    const struct module_list *list;
    bool found;
};

static void find_dlopen(void *argument)
{
    struct import_search *search = argument;
    for (size_t i = 0; i < search->list->count && !search->found; i++) {
        struct image *image = search->list->modules[i]->image;
        search->found = !image || !image_info(image)->path
                            ? !search->list->modules[i]->has_no_file
                            : image_imports(image, "dlopen") || image_imports(image, "dlmopen");
    }
}

/* Whether a library may still come. */
static bool may_load_more(const struct module_list *list)
{
    if (!list->interpreter)
        return false;
    struct import_search search = {.list = list, .found = !list->started};
    if (!search.found)
        pool_run(find_dlopen, &search);
    return search.found;
}

static bool no_such_function(const char *name, struct error *error)
{
    return error_set(error, ERROR_NO_SYMBOL,
                     "no function is named %s; check the name, and that its file has symbols and "
                     "was given or lies in --sysroot",
                     name);
}

static bool aim_at_function(struct target *target, const char *name, enum place_state *state,
                            struct error *error)
{
    struct module_list *list = &target->modules;
    size_t count = 0, watches = 0;
    if (!add_functions(target, list->program, name, false, &count, error) ||
        (count == 0 && !add_from_libraries(target, name, &count, error)))
        return false;
    if (count > 0)
        return true;
    if (!add_functions(target, list->interpreter, name, false, &count, error) ||
        (may_load_more(list) &&
         !add_functions(target, list->interpreter, "_dl_debug_state", true, &watches, error)))
        return false;
    *state = watches ? PLACE_PENDING : count ? PLACE_FOUND : PLACE_UNKNOWN;
    return true;
}

static bool aim_at_address(struct target *target, uint64_t pointer, struct error *error)
{
    struct code_address code = arch_code_address(target->stub.arch, pointer);
    const struct module *module = NULL;
    if (!modules_resolve(&target->modules, &target->stub, code.address, error))
        return false;
    if (modules_peek(&target->modules, code.address, &module) == PRESENT &&
        target->stub.arch->isa_mask) {
        /* Users copy addresses from our frames, which do not tell the instruction set. */
        const struct symbol *symbol;
        if (!module_symbol_at(module, target->stub.arch, code.address, &symbol, error))
            return false;
        code.isa = symbol ? symbol->isa : code.isa | (code.address % 4 != 0);
    }
    return add(target, module, code, false, error);
}

static enum reading read_pc(struct target *target, uint64_t *pc, struct error *error)
{
    const struct arch *arch = target->stub.arch;
    enum reading reading =
        stub_read_register(&target->stub, target->control.thread, arch->pc, pc, error);
    if (reading == READ_OK) /* on MIPS the register also tells the instruction set */
        *pc = arch_code_address(arch, *pc).address;
    return reading;
}

static bool put_all(struct target *target, bool inserted, struct error *error)
{
    struct until *until = &target->until;
    bool complete = true;
    for (size_t i = 0; i < until->count; i++)
        complete = put(target, &until->breakpoints[i], inserted, error) && complete;
    return complete;
}

/* A stub stops again at a breakpoint that it stands on. */
static bool lift_at_pc(struct target *target, struct error *error)
{
    uint64_t pc;
    enum reading reading = read_pc(target, &pc, error);
    struct breakpoint *breakpoint = reading == READ_OK ? breakpoint_at(&target->until, pc) : NULL;
    target->until.lifted = breakpoint != NULL;
    target->until.doubts_trap = false;
    target->until.lifted_thread = target->control.thread;
    return breakpoint ? put(target, breakpoint, false, error) : reading != READ_FAILED;
}

static bool aim(struct target *target, const char *place, enum place_state *state,
                struct error *error)
{
    uint64_t address;
    *state = PLACE_FOUND;
    return parse_address(place, &address) ? aim_at_address(target, address, error)
                                          : aim_at_function(target, place, state, error);
}

static bool aim_once(struct target *target, const char *place, struct error *error)
{
    enum place_state state;
    if (!aim(target, place, &state, error))
        return false;
    if (state == PLACE_UNKNOWN)
        return no_such_function(place, error);
    target->until.pending = state == PLACE_PENDING;
    uint64_t address;
    return parse_address(place, &address) || (target->until.function = strdup(place)) ||
           error_no_memory(error);
}

static const char *standing_place(const struct until *until, size_t index)
{
    return json_string_value(json_array_get(until->standing, index));
}

/* One that the stub refuses is no reason to lose the others. `outcomes` may be NULL. */
static bool aim_at_standing(struct target *target, struct place_request *outcomes,
                            struct error *error)
{
    struct until *until = &target->until;
    for (size_t i = 0; i < json_array_size(until->standing); i++) {
        enum place_state state;
        if (!aim(target, standing_place(until, i), &state, error)) {
            if (rsp_broken(target->stub.rsp) || error->kind == ERROR_CANCELLED)
                return false;
            until->count -= until->count > 0 && !until->breakpoints[until->count - 1].inserted;
            state = PLACE_UNKNOWN;
        }
        if (outcomes)
            outcomes[i].state = state;
    }
    return true;
}

static bool aim_afresh(struct target *target, const char *place, struct place_request *outcomes,
                       struct error *error)
{
    return until_clear(target, error) && modules_place(&target->modules, &target->stub, error) &&
           (!place || aim_once(target, place, error)) && aim_at_standing(target, outcomes, error) &&
           lift_at_pc(target, error);
}

bool until_set(struct target *target, const char *place, struct error *error)
{
    struct error ignored;
    bool made_way = put_all(target, false, error);
    struct until old = target->until;
    target->until = (struct until){.standing = old.standing};
    if (made_way && aim_afresh(target, place, NULL, error)) {
        free(old.function);
        return true;
    }
    until_clear(target, &ignored);
    target->until = old;
    if (old.count > 0 && put_all(target, true, &ignored) && old.lifted)
        lift_at_pc(target, &ignored);
    return false;
}

bool target_set_breakpoints(struct target *target, struct place_request *places, size_t count,
                            struct error *error)
{
    struct until *until = &target->until;
    if (!control_hold(target, error))
        return false;
    if (!target_check_unshared(target, error)) {
        control_let_go(target);
        return false;
    }
    json_decref(until->standing);
    until->standing = count ? json_array() : NULL;
    bool set = true;
    for (size_t i = 0; set && i < count; i++)
        set = json_push(until->standing, json_text(places[i].place)) || error_no_memory(error);
    set = set && aim_afresh(target, NULL, places, error);
    struct error ignored;
    if (!set || target->stop.state != TARGET_RUNNING)
        until_clear(target, &ignored);
    if (!set)
        json_array_clear(until->standing);
    control_let_go(target);
    return set;
}

static bool has_goal(const struct until *until)
{
    for (size_t i = 0; i < until->count; i++) {
        if (!until->breakpoints[i].watches_loader)
            return true;
    }
    return false;
}

/* The watch stays after a find, since that library may be unloaded and loaded again. */
static bool take_loader_event(struct target *target, struct error *error)
{
    struct until *until = &target->until;
    size_t count = 0;
    unsigned generation = target->modules.generation;
    if (!modules_open_all(&target->modules, &target->stub, error))
        return false;
    for (size_t i = until->count; generation != target->modules.generation && i-- > 0;) {
        const struct module *module;
        struct error ignored;
        if (modules_peek(&target->modules, until->breakpoints[i].address, &module) == PRESENT)
            continue;
        put(target, &until->breakpoints[i], false, &ignored);
        until->breakpoints[i] = until->breakpoints[--until->count];
    }
    if (until->pending && !add_from_libraries(target, until->function, &count, error))
        return false;
    for (size_t i = 0; i < json_array_size(until->standing); i++) {
        if (!add_from_libraries(target, standing_place(until, i), &count, error))
            return false;
    }
    if (until->pending && !has_goal(until) && !may_load_more(&target->modules))
        return no_such_function(until->function, error);
    return lift_at_pc(target, error);
}

/* The thread stands before the instruction that trapped. If that is the program's own trap, and not
 * a breakpoint that has gone, it traps again. */
static void doubt_trap(struct target *target, uint64_t pc)
{
    struct until *until = &target->until;
    until->lifted = until->doubts_trap = true;
    until->lifted_thread = target->control.thread;
    until->doubted_pc = pc;
}

bool until_take_trap(struct target *target, bool may_be_late, enum until_verdict *verdict,
                     struct error *error)
{
    struct until *until = &target->until;
    /* Where other threads run on during a step, the trap may be one of theirs. */
    bool has_stepped = until->lifted && target->control.thread == until->lifted_thread;
    bool may_recur = has_stepped && until->doubts_trap && may_be_late;
    *verdict = has_stepped ? UNTIL_GO_ON : UNTIL_NOT_OURS;
    if (until->lifted) {
        until->lifted = until->doubts_trap = false;
        if (!put_all(target, true, error))
            return false;
    }
    if (has_stepped && !may_recur)
        return true;
    uint64_t pc;
    enum reading reading = until->count || may_be_late ? read_pc(target, &pc, error) : READ_ABSENT;
    if (reading != READ_OK)
        return reading != READ_FAILED;
    const struct breakpoint *hit = breakpoint_at(until, pc);
    if (hit) {
        *verdict = hit->watches_loader ? UNTIL_GO_ON : UNTIL_REACHED;
        return !hit->watches_loader || take_loader_event(target, error);
    }
    if (may_recur && pc == until->doubted_pc) {
        *verdict = UNTIL_PROGRAMS_OWN;
    } else if (may_be_late && !has_stepped) {
        doubt_trap(target, pc);
        *verdict = UNTIL_GO_ON;
    }
    return true;
}

bool until_follow_exec(struct target *target, struct error *error)
{
    struct until *until = &target->until;
    enum place_state state = PLACE_FOUND;
    until->count = 0;
    until->lifted = false;
    if (!until->function && !until->standing)
        return true;
    if (!modules_place(&target->modules, &target->stub, error) ||
        (until->function && !aim_at_function(target, until->function, &state, error)))
        return false;
    until->pending = state != PLACE_FOUND;
    return aim_at_standing(target, NULL, error);
}

static void forget(struct until *until)
{
    free(until->function);
    until->function = NULL;
    until->pending = false;
    until->count = 0;
    until->lifted = false;
}

bool until_clear(struct target *target, struct error *error)
{
    bool cleared = put_all(target, false, error);
    forget(&target->until);
    return cleared;
}

void until_warn_if_unfound(struct target *target)
{
    if (target->until.pending && !has_goal(&target->until))
        warn(target->warnings, "noSymbol",
             "no library with a function named %s was loaded; check the name and --sysroot",
             target->until.function);
}

void until_abandon(struct target *target)
{
    until_warn_if_unfound(target);
    forget(&target->until);
}
