#include "server/stacks/lookout.h"

#include "server/os/constants.h"
#include "server/stacks/crossing.h"
#include "server/stacks/roll.h"

static void widen(struct address_range *range, uint64_t address, size_t size)
{
    if (range->end == 0 || address < range->start)
        range->start = address;
    if (address + size > range->end)
        range->end = address + size;
}

static enum presence read_memory(void *context, uint64_t address, void *bytes, size_t size,
                                 enum memory_use use)
{
    const struct lookout *lookout = context;
    struct source *source = lookout->walks->source;
    struct space *space = lookout->thread->space;
    enum presence presence =
        space ? source_peek_memory(&space->source, address, bytes, size, use) : ABSENT;
    /* A process's registers lie on its stack in the kernel. */
    if (space && (presence != ABSENT || address < source->map.lowest))
        return presence;
    /* A kernel's frames never lead to a process's memory, and a processor may have any at hand. */
    const struct walk *walk = &lookout->thread->walk;
    if (address < source->map.lowest && walk->count > 0 &&
        walk->frames[walk->count - 1].pc >= source->map.lowest)
        return ABSENT;
    struct kernel_constants *constants = lookout->walks->census.constants;
    if (constants && (presence = constants_peek(constants, source, address, bytes, size)) != ABSENT)
        return presence;
    presence = windows_peek_memory(&lookout->thread->windows, source, address, bytes, size, use);
    if (presence == PRESENT && use == MEMORY_STACK)
        widen(&lookout->thread->stack_read, address, size);
    return presence;
}

/* Rather than to the whole machine, as the address of its vectors does. */
static bool belongs_to_running_code(const struct arch *arch, const char *names)
{
    char name[32];
    return word_list_next(names, name, sizeof name) &&
           (arch_slot_of_name(arch, name) != NO_SLOT || word_list_has(arch->user_mode.name, name));
}

static enum presence read_register(void *context, const char *names, size_t size, uint64_t *value)
{
    const struct lookout *lookout = context;
    if (lookout->thread->is_saved && belongs_to_running_code(lookout->walks->source->arch, names))
        return ABSENT;
    if (lookout->thread->thread == lookout->walks->source->stopped_thread &&
        overrides_find(&lookout->walks->overrides, names, size, value))
        return PRESENT;
    return source_peek_register(lookout->walks->source, lookout->thread->thread, names, size,
                                value);
}

static enum presence read_whole_register(void *context, const char *names, struct span *value)
{
    const struct lookout *lookout = context;
    return lookout->thread->is_saved || lookout->walks->from_context
               ? ABSENT
               : source_peek_whole_register(lookout->walks->source, lookout->thread->thread, names,
                                            value);
}

static enum presence find_module(void *context, uint64_t address, const struct module **module)
{
    struct lookout *lookout = context;
    struct space *space = lookout->thread ? lookout->thread->space : NULL;
    enum presence presence = space ? modules_peek(&space->modules, address, module) : ABSENT;
    if (presence == ABSENT) {
        space = NULL;
        presence = modules_peek(lookout->walks->modules, address, module);
    }
    if (presence == MISSING && !lookout->wants_module) {
        lookout->space = space;
        lookout->wants_module = true;
        lookout->address = address;
    }
    return presence;
}

static void want_parts(void *context, const struct module *module, unsigned parts)
{
    struct lookout *lookout = context;
    if (!lookout->module) {
        lookout->module = module;
        lookout->parts = parts;
    }
}

static void report_damage(void *context, const struct module *place, const struct damage *damage)
{
    (void)context;
    module_note_damage(module_of(place), damage);
}

static bool ram_at(void *context, size_t index, struct address_range *range)
{
    const struct source *source = ((const struct lookout *)context)->walks->source;
    return !source->traits.is_process && policy_ram_at(&source->policy, source->arch, index, range);
}

static enum lost_code lost_code_at(void *context, uint64_t address)
{
    return source_lost_code_at(((const struct lookout *)context)->walks->source, address);
}

struct view lookout_view(struct lookout *lookout)
{
    struct walks *walks = lookout->walks;
    bool is_in_space = lookout->thread && lookout->thread->space;
    return (struct view){.context = lookout,
                         .read = read_memory,
                         .read_register = read_register,
                         .read_whole_register = read_whole_register,
                         .find_module = find_module,
                         .want_parts = want_parts,
                         .report_damage = report_damage,
                         .ram_at = ram_at,
                         .lost_code_at = lost_code_at,
                         .task_stack = roll_task_stack(walks, lookout->thread),
                         .kernel = is_in_space ? NULL : walks->modules->kernel,
                         .is_process = walks->source->traits.is_process || is_in_space};
}

bool lookout_prepare_parts(const struct lookout *lookout, struct error *error)
{
    return !lookout->module ||
           image_prepare_in_pool(module_of(lookout->module)->image, lookout->parts, error);
}

bool lookout_resolve(const struct lookout *lookout, struct error *error)
{
    struct walks *walks = lookout->walks;
    struct space *space = lookout->space;
    if (!lookout->wants_module)
        return true;
    if (space)
        return modules_resolve(&space->modules, &space->source, lookout->address, error);
    walks->modules->files.spares_memory = false;
    return modules_resolve(walks->modules, walks->source, lookout->address, error);
}

bool walks_try(struct walks *walks, struct thread_walk *thread, struct attempt *attempt,
               void (*look)(struct attempt *attempt, void *context), void *context,
               bool *has_served, struct error *error)
{
    struct lookout lookout = {.walks = walks, .thread = thread};
    struct view view = lookout_view(&lookout);
    attempt->arch = walks->source->arch;
    attempt->view = &view;
    source_view_as(walks->source, thread->thread);
    look(attempt, context);
    source_view_as(walks->source, 0);
    attempt->view = NULL;
    *has_served |= lookout.module || lookout.wants_module;
    return lookout_prepare_parts(&lookout, error) && lookout_resolve(&lookout, error);
}

bool walks_look(struct walks *walks, struct thread_walk *thread,
                void (*look)(struct attempt *attempt, void *context), void *context,
                struct error *error)
{
    for (;;) {
        struct attempt attempt = {0};
        bool has_served = false;
        if (!walks_try(walks, thread, &attempt, look, context, &has_served, error))
            return false;
        if (attempt.starved)
            return error_no_memory(error);
        if (!attempt.missed)
            return true;
        if (!has_served && !source_fetch(walks->source, error))
            return false;
    }
}

bool walks_inquire(struct walks *walks, int64_t thread,
                   void (*ask)(struct attempt *attempt, void *context), void *context,
                   struct error *error)
{
    return walks_look(walks, &(struct thread_walk){.thread = thread}, ask, context, error);
}

static void settle_registers(struct attempt *attempt, struct register_log *log, size_t index)
{
    struct registers registers;
    register_log_take(log, index, &registers);
    for (uint8_t slot = 0; slot < attempt->arch->register_count; slot++) {
        uint64_t value;
        if (registers_get(attempt, &registers, slot, &value))
            registers_set(&registers, slot, value);
    }
    register_log_put(log, index, &registers);
}

bool walks_fetch_registers(struct walks *walks, size_t frames, struct error *error)
{
    struct lookout lookout = {.walks = walks};
    struct view view = lookout_view(&lookout);
    struct attempt attempt = {.arch = walks->source->arch, .view = &view};
    do {
        attempt.missed = false;
        for (size_t i = 0; i < walks->count; i++) {
            struct thread_walk *thread = &walks->threads[i];
            lookout.thread = thread;
            source_view_as(walks->source, thread->thread);
            for (size_t j = 0; thread->wanted && j < thread->walk.count && j < frames; j++)
                settle_registers(&attempt, &thread->walk.registers, j);
        }
        source_view_as(walks->source, 0);
    } while (attempt.missed && source_fetch(walks->source, error));
    return !attempt.missed;
}
