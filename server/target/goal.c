#include "server/base/json.h"
#include "server/base/warnings.h"
#include "server/loop/pool.h"
#include "server/stub/breakpoints.h"
#include "server/target/internal.h"

#include <stdlib.h>
#include <string.h>

/* `module` may be NULL. */
static bool add(struct target *target, const struct module *module, struct code_address code,
                bool watches_loader, struct error *error)
{
    const struct arch *arch = target->source->arch;
    struct span held = {0};
    if (module)
        held = contents_bytes_at(module->contents, module_file_address(arch, module, code.address));
    uint8_t isa = arch_isa_in_file(arch, code.isa, module ? module->contents->flags : 0);
    struct breakpoint breakpoint = {
        .address = code.address,
        .kind = arch_breakpoint_kind(arch, isa, held.size >= 2 ? held.bytes : NULL),
        .is_watch = watches_loader};
    return breakpoints_add(target->stub, breakpoint, error);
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
        struct code_address code = {arch_wrap(target->source->arch, address), symbol->isa};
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
    if (!modules_open_all(list, target->source, error))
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
    struct code_address code = arch_code_address(target->source->arch, pointer);
    const struct module *module = NULL;
    if (!modules_resolve(&target->modules, target->source, code.address, error))
        return false;
    if (modules_peek(&target->modules, code.address, &module) == PRESENT &&
        target->source->arch->isa_mask) {
        /* Users copy addresses from our frames, which do not tell the instruction set. */
        const struct symbol *symbol;
        if (!module_symbol_at(module, target->source->arch, code.address, &symbol, error))
            return false;
        code.isa = symbol ? symbol->isa : code.isa | (code.address % 4 != 0);
    }
    return add(target, module, code, false, error);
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
    target->goal.pending = state == PLACE_PENDING;
    uint64_t address;
    return parse_address(place, &address) || (target->goal.function = strdup(place)) ||
           error_no_memory(error);
}

static const char *standing_place(const struct goal *goal, size_t index)
{
    return json_string_value(json_array_get(goal->standing, index));
}

/* One that the stub refuses is no reason to lose the others. `outcomes` may be NULL. */
static bool aim_at_standing(struct target *target, struct place_request *outcomes,
                            struct error *error)
{
    struct goal *goal = &target->goal;
    for (size_t i = 0; i < json_array_size(goal->standing); i++) {
        enum place_state state;
        if (!aim(target, standing_place(goal, i), &state, error)) {
            if (stub_is_broken(target->stub) || error->kind == ERROR_CANCELLED)
                return false;
            state = PLACE_UNKNOWN;
        }
        if (outcomes)
            outcomes[i].state = state;
    }
    return true;
}

static void forget(struct goal *goal)
{
    free(goal->function);
    goal->function = NULL;
    goal->pending = false;
}

static bool clear(struct target *target, struct error *error)
{
    forget(&target->goal);
    return breakpoints_clear(target->stub, NULL, error);
}

static bool aim_afresh(struct target *target, const char *place, struct place_request *outcomes,
                       struct error *error)
{
    return modules_place(&target->modules, target->source, error) &&
           (!place || aim_once(target, place, error)) && aim_at_standing(target, outcomes, error) &&
           breakpoints_lift_at_pc(target->stub, error);
}

bool goal_aim(void *context, const char *place, struct error *error)
{
    struct target *target = context;
    struct goal old = target->goal;
    struct breakpoints old_points;
    if (!place && !old.standing)
        return true;
    target->goal = (struct goal){.standing = old.standing};
    if (breakpoints_clear(target->stub, &old_points, error) &&
        aim_afresh(target, place, NULL, error)) {
        free(old.function);
        return true;
    }
    forget(&target->goal);
    target->goal = old;
    breakpoints_put_back(target->stub, &old_points);
    return false;
}

bool target_set_breakpoints(struct target *target, struct place_request *places, size_t count,
                            struct error *error)
{
    struct goal *goal = &target->goal;
    if (!target_check_live(target, error) || !target_hold(target, error))
        return false;
    if (!target_check_unshared(target, error)) {
        target_let_go(target);
        return false;
    }
    json_decref(goal->standing);
    goal->standing = count ? json_array() : NULL;
    bool set = true;
    for (size_t i = 0; set && i < count; i++)
        set = json_push(goal->standing, json_text(places[i].place)) || error_no_memory(error);
    set = set && clear(target, error) && aim_afresh(target, NULL, places, error);
    struct error ignored;
    if (!set || target->source->stop.state != TARGET_RUNNING)
        clear(target, &ignored);
    if (!set)
        json_array_clear(goal->standing);
    target_let_go(target);
    return set;
}

void target_review_breakpoints(const struct target *target, struct place_request *places,
                               size_t count)
{
    (void)target;
    for (size_t i = 0; i < count; i++)
        places[i].is_hit = false;
}

void target_watch_breakpoints(struct target *target, void (*on_change)(void *context),
                              void *context)
{
    (void)target, (void)on_change, (void)context;
}

bool target_stop_at_faults(struct target *target, bool stops, struct error *error)
{
    return !stops || target_check_live(target, error);
}

static bool is_in_module(void *list, uint64_t address)
{
    const struct module *module;
    return modules_peek(list, address, &module) == PRESENT;
}

/* The watch stays after a find, since that library may be unloaded and loaded again. */
bool goal_take_loader_event(void *context, struct error *error)
{
    struct target *target = context;
    struct goal *goal = &target->goal;
    size_t count = 0;
    unsigned generation = target->modules.generation;
    if (!modules_open_all(&target->modules, target->source, error))
        return false;
    if (generation != target->modules.generation)
        breakpoints_prune(target->stub, is_in_module, &target->modules);
    if (goal->pending && !add_from_libraries(target, goal->function, &count, error))
        return false;
    for (size_t i = 0; i < json_array_size(goal->standing); i++) {
        if (!add_from_libraries(target, standing_place(goal, i), &count, error))
            return false;
    }
    return !goal->pending || breakpoints_have_goal(target->stub) ||
           may_load_more(&target->modules) || no_such_function(goal->function, error);
}

/* A goal that is an address lapses. */
bool goal_follow_exec(void *context, struct error *error)
{
    struct target *target = context;
    struct goal *goal = &target->goal;
    enum place_state state = PLACE_FOUND;
    if (!goal->function && !goal->standing)
        return true;
    if (!modules_place(&target->modules, target->source, error) ||
        (goal->function && !aim_at_function(target, goal->function, &state, error)))
        return false;
    goal->pending = state != PLACE_FOUND;
    return aim_at_standing(target, NULL, error);
}

/* A misspelt name must not pass for a function that was not called. */
void goal_end_run(void *context, bool is_in_order)
{
    struct target *target = context;
    if (is_in_order && target->goal.pending && !breakpoints_have_goal(target->stub))
        warn(&target->source->warnings, "noSymbol",
             "no library with a function named %s was loaded; check the name and --sysroot",
             target->goal.function);
    forget(&target->goal);
}

void goal_free(struct goal *goal)
{
    free(goal->function);
    json_decref(goal->standing);
}
