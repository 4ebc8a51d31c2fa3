#include "server/target/listing.h"

#include "server/base/json.h"
#include "server/base/utf8.h"
#include "server/stacks/roll.h"
#include "server/target/internal.h"

#include <string.h>

static void copy_warnings(const struct warnings *warnings, struct thread_listing *listing)
{
    struct warnings *copy = &listing->warnings;
    copy->items = arena_array(&listing->arena, warnings->count, sizeof *copy->items);
    for (; copy->items && copy->count < warnings->count; copy->count++) {
        const struct warning *warning = &warnings->items[copy->count];
        copy->items[copy->count] =
            (struct warning){(char *)arena_text(&listing->arena, warning->kind),
                             (char *)arena_text(&listing->arena, warning->message)};
    }
}

static void copy_threads(const struct walks *walks, struct thread_listing *listing)
{
    struct arena *arena = &listing->arena;
    listing->threads = arena_array(arena, walks->count, sizeof *listing->threads);
    for (size_t i = 0; listing->threads && i < walks->count; i++) {
        const struct thread_walk *thread = &walks->threads[i];
        if (thread->wanted)
            listing->threads[listing->count++] = (struct listed_thread){
                .id = thread->id,
                .name = arena_text(arena, thread->name),
                .task = task_facts_copy(arena, thread->task ? &thread->task->facts : NULL)};
    }
    listing->deadlocks = deadlocks_copy(arena, walks->census.deadlocks);
    copy_warnings(&walks->census.warnings, listing);
}

bool target_threads(struct target *target, enum task_scope scope, const char *process,
                    struct thread_listing *listing, struct error *error)
{
    struct backtrace_options options = {.tasks = scope, .process = process};
    *listing = (struct thread_listing){0};
    if (!target_hold(target, error))
        return false;
    bool read = source_follow_byte_order(target->source, error) &&
                walks_begin(&target->walks, &options, error) &&
                roll_choose(&target->walks, &options, error);
    if (read)
        copy_threads(&target->walks, listing);
    target_let_go(target);
    return read && (!listing->arena.failed || error_no_memory(error));
}

static struct listed_module copy_module(const struct target_module *module, struct arena *arena)
{
    const char *path = module->image ? image_info(module->image)->path : NULL;
    struct listed_module listed = {
        .name = arena_text(arena, module_name(module)),
        .path = arena_text(arena, path ? path : module->rejected_path),
        .bias = module->place.bias,
        .match = module->match,
        .has_image = module->image != NULL,
        .start = module->place.start,
        .end = module->place.end,
    };
    struct span id = module->image ? image_info(module->image)->build_id : (struct span){0};
    uint8_t *copy = id.size ? arena_array(arena, id.size, 1) : NULL;
    if (copy)
        listed.build_id = (struct span){.bytes = memcpy(copy, id.bytes, id.size), .size = id.size};
    return listed;
}

static void copy_modules(const struct module_list *list, struct module_listing *listing)
{
    listing->modules = arena_array(&listing->arena, list->count, sizeof *listing->modules);
    for (size_t i = 0; listing->modules && i < list->count; i++)
        listing->modules[listing->count++] = copy_module(list->modules[i], &listing->arena);
}

/* NULL on failure. */
static struct space *find_space(struct walks *walks, const char *process, struct error *error)
{
    struct backtrace_options options = {.process = process};
    if (!source_follow_byte_order(walks->source, error) || !walks_begin(walks, &options, error) ||
        !roll_choose(walks, &options, error))
        return NULL;
    for (const struct thread_walk *each = walks->threads; each < walks->threads + walks->count;
         each++) {
        if (each->wanted && each->task->space)
            return each->task->space;
    }
    error_set(error, ERROR_NO_THREAD, "'%.64s' has no memory of its own; name a process", process);
    return NULL;
}

bool target_modules(struct target *target, const char *process, struct module_listing *listing,
                    struct error *error)
{
    *listing = (struct module_listing){0};
    if (!target_hold(target, error))
        return false;
    struct space *space = process ? find_space(&target->walks, process, error) : NULL;
    struct module_list *list = space ? &space->modules : &target->modules;
    bool opened = (space || !process) &&
                  modules_open_all(list, space ? &space->source : target->source, error);
    if (opened)
        copy_modules(list, listing);
    target_let_go(target);
    return opened && (!listing->arena.failed || error_no_memory(error));
}

static json_t *thread_to_json(const struct listed_thread *thread)
{
    json_t *entry = json_object();
    return json_finish(entry, json_put(entry, "id", json_integer(thread->id)) &&
                                  json_put_text(entry, "name", thread->name) &&
                                  task_facts_put(entry, thread->task));
}

json_t *thread_listing_to_json(const struct thread_listing *listing)
{
    json_t *list = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < listing->count; i++)
        complete = json_push(list, thread_to_json(&listing->threads[i]));
    json_t *result = json_wrap("threads", json_finish(list, complete));
    return json_finish(result,
                       deadlocks_put(result, listing->deadlocks) &&
                           (!listing->warnings.count ||
                            json_put(result, "warnings", warnings_to_json(&listing->warnings))));
}

static bool put_image(json_t *entry, const struct listed_module *module)
{
    struct span id = module->build_id;
    return json_put(entry, "start", json_address(module->start)) &&
           json_put(entry, "end", json_address(module->end)) &&
           (id.size == 0 || json_put(entry, "buildId", json_hex(id.bytes, id.size)));
}

static json_t *module_to_json(const struct listed_module *module)
{
    json_t *entry = json_object();
    return json_finish(entry,
                       json_put_text(entry, "name", module->name) &&
                           json_put_text(entry, "path", module->path) &&
                           (!module->has_image || put_image(entry, module)) &&
                           json_put(entry, "bias", json_address(module->bias)) &&
                           (module->match == MATCH_UNKNOWN ||
                            json_put(entry, "matches", json_boolean(module->match == MATCH_SAME))));
}

json_t *module_listing_to_json(const struct module_listing *listing)
{
    json_t *list = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < listing->count; i++)
        complete = json_push(list, module_to_json(&listing->modules[i]));
    return json_wrap("modules", json_finish(list, complete));
}
