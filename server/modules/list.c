#include "server/modules/list.h"

#include "server/modules/match.h"
#include "server/modules/residents.h"
#include "unwind/array.h"

#include <stdlib.h>
#include <string.h>

void modules_free(struct module_list *list)
{
    if (list->kernel_state)
        list->free_kernel(list->kernel_state);
    for (size_t i = 0; i < list->count; i++)
        module_release(list->modules[i]);
    free(list->modules);
    files_free(&list->files);
    *list = (struct module_list){0};
}

void modules_forget_stop(struct module_list *list)
{
    list->current = false;
    list->stop++;
    list->matched_in_stop = 0;
}

void modules_doubt(struct module_list *list)
{
    modules_forget_stop(list);
    for (size_t i = 0; i < list->count; i++) {
        struct target_module *module = list->modules[i];
        module->unconfirmed |= module->given && module->image;
    }
}

void modules_presume_unchanged(struct module_list *list)
{
    list->current = list->placed;
    for (size_t i = 0; i < UNEXPLAINED_COUNT; i++)
        list->unexplained[i].stop += list->unexplained[i].stop + 1 == list->stop;
}

void modules_forget_program(struct module_list *list)
{
    while (list->count > 0)
        modules_remove(list, list->count - 1);
    list->placed = list->current = list->knows_loader = list->started = false;
    list->has_sought_record = false;
    list->debug_record = list->opened_for_jit = 0;
    list->follows_exec = true;
}

bool modules_add(struct module_list *list, struct target_module *module, struct error *error)
{
    struct target_module **modules =
        module ? array_with_room(list->modules, list->count, &list->capacity,
                                 sizeof(struct target_module *))
               : NULL;
    if (!modules) {
        module_release(module);
        return error_no_memory(error);
    }
    list->modules = modules;
    list->modules[list->count++] = module;
    return true;
}

size_t modules_index_of(const struct module_list *list, const struct target_module *module)
{
    size_t index = 0;
    while (index < list->count && list->modules[index] != module)
        index++;
    return index;
}

void modules_exchange(struct module_list *list, struct target_module *old,
                      struct target_module *fresh)
{
    list->modules[modules_index_of(list, old)] = fresh;
    list->program = list->program == old ? fresh : list->program;
    list->interpreter = list->interpreter == old ? fresh : list->interpreter;
    module_release(old);
    list->generation++;
}

void modules_remove(struct module_list *list, size_t index)
{
    struct target_module *module = list->modules[index];
    if (list->program == module)
        list->program = NULL;
    if (list->interpreter == module)
        list->interpreter = NULL;
    module_release(module);
    list->count--;
    memmove(&list->modules[index], &list->modules[index + 1],
            (list->count - index) * sizeof(struct target_module *));
    list->generation++;
}

static struct target_module *open_module_at(const struct module_list *list, uint64_t address)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->modules[i]->image && module_holds(list->modules[i], address))
            return list->modules[i];
    }
    return NULL;
}

/* A library's extent is known only once it is open. As a rule it begins at its bias; one that was
 * linked at a fixed address can be told by its dynamic section, which follows its code. */
static struct target_module *closed_module_near(const struct module_list *list, uint64_t address)
{
    enum { LARGEST_MODULE = 1 << 30 };
    struct target_module *below = NULL, *fixed = NULL;
    for (size_t i = 0; i < list->count; i++) {
        struct target_module *module = list->modules[i];
        uint64_t header = module->header_address;
        if (module->given) {
            if (!module->open && module_is_expected_at(module, address))
                return module;
            continue;
        }
        if (module->mapped_end && address >= module->mapped_end)
            continue;
        if (header && address - header < LARGEST_MODULE &&
            (!below || header > below->header_address))
            below = module;
        else if (!header && !module->open && module->dynamic_address - address < LARGEST_MODULE)
            fixed = module;
    }
    return below && !below->open ? below : fixed;
}

enum presence modules_peek(const struct module_list *list, uint64_t address,
                           const struct module **module)
{
    if (!list->placed)
        return MISSING;
    const struct target_module *found = open_module_at(list, address);
    if (!list->current && !(found && found->permanent))
        return MISSING;
    if (!found)
        return closed_module_near(list, address) ? MISSING : ABSENT;
    if (found->unconfirmed)
        return MISSING;
    return residents_peek(found, list->stop, address, module);
}

bool modules_note_start(const struct module_list *list, struct source *source, struct error *error)
{
    const struct operating_system *system = list->system_of(source);
    return !system->note_start || system->note_start(source, error);
}

void modules_anticipate(struct module_list *list, struct source *source)
{
    const struct operating_system *system = list->system_of(source);
    if (system->anticipate)
        system->anticipate(list, source);
}

bool modules_place(struct module_list *list, struct source *source, struct error *error)
{
    const struct operating_system *system = list->system_of(source);
    if (list->placed)
        return true;
    list->placed = !system->place || system->place(list, source, error);
    while (!list->placed && list->count > 0)
        modules_remove(list, list->count - 1);
    return list->placed;
}

static bool refresh(struct module_list *list, struct source *source, struct error *error)
{
    if (!list->current)
        list->current = list->system_of(source)->refresh(list, source, error);
    return list->current;
}

bool modules_replace(struct module_list *list, struct source *source, struct target_module *module,
                     const uint64_t *suspect, struct error *error)
{
    struct target_module *fresh = module_new(module->target_path, module->place.bias);
    if (!fresh)
        return error_no_memory(error);
    fresh->header_address = module->header_address;
    fresh->mapped_end = module->mapped_end;
    fresh->file_key = module->file_key;
    fresh->dynamic_address = module->dynamic_address;
    fresh->permanent = module->permanent && !module->given;
    fresh->given = module->given;
    fresh->running_at = module->running_at;
    fresh->replacements = suspect ? module->replacements + 1 : 0;
    fresh->suspect = suspect ? *suspect : 0;
    modules_exchange(list, module, fresh);
    return list->system_of(source)->open(list, source, fresh, error);
}

/* A program that reloads a rebuilt plug-in gets the same name at the same address. */
static bool confirm(struct module_list *list, struct source *source, struct target_module *module,
                    struct error *error)
{
    enum match match;
    if (!match_image(source, module, module->image, &match, error))
        return false;
    if (match == MATCH_DIFFERENT)
        return modules_replace(list, source, module, NULL, error);
    module->unconfirmed = false;
    module->audited.count = 0;
    return true;
}

/* Matching a file costs a round trip for its build id, which linkers put right after the headers.
 * A stack that has led through many modules is likely to lead through more. */
static void anticipate_build_ids(struct module_list *list, struct source *source)
{
    enum { MANY = 16, HEAD_SIZE = 1024, BATCH_LIMIT = 1024 };
    if (!source->traits.batches_reads || ++list->matched_in_stop % MANY != 0)
        return;
    for (size_t i = 0, wished = 0; i < list->count && wished < BATCH_LIMIT; i++) {
        const struct target_module *module = list->modules[i];
        struct address_range head = {module->header_address, module->header_address + HEAD_SIZE};
        if (head.start && (!module->open || module->unconfirmed))
            wished += source_anticipate_memory(source, head, MEMORY_OTHER);
    }
}

static bool make_ready(struct module_list *list, struct source *source,
                       struct target_module *module, struct error *error)
{
    if (!module->open || module->unconfirmed)
        anticipate_build_ids(list, source);
    if (module->unconfirmed)
        return module->announced.entry
                   ? list->system_of(source)->confirm_generated(list, source, module, error)
                   : confirm(list, source, module, error);
    return module->open || list->system_of(source)->open(list, source, module, error);
}

static struct target_module *module_near(const struct module_list *list, uint64_t address)
{
    struct target_module *module = open_module_at(list, address);
    return module ? module : closed_module_near(list, address);
}

bool modules_resolve(struct module_list *list, struct source *source, uint64_t address,
                     struct error *error)
{
    const struct module *found;
    bool going = modules_place(list, source, error);
    while (going && modules_peek(list, address, &found) == MISSING) {
        struct target_module *module = module_near(list, address);
        if (!list->current)
            going = refresh(list, source, error);
        else if (module->open && !module->unconfirmed)
            going = residents_find(module, list->stop, source, address, error);
        else
            going = make_ready(list, source, module, error);
    }
    return going;
}

bool modules_explain(struct module_list *list, struct source *source, uint64_t address,
                     struct error *error)
{
    enum { STRETCH = 128 }; /* many frames may lie in one stretch of such code */
    uint64_t stretch = address / STRETCH;
    struct unexplained *known = &list->unexplained[stretch % UNEXPLAINED_COUNT];
    const struct module *module;
    if ((known->stretch == stretch + 1 && known->stop == list->stop) ||
        modules_peek(list, address, &module) != ABSENT)
        return true;
    unsigned generation = list->generation;
    if (!list->system_of(source)->explain(list, source, address, error))
        return false;
    if (generation == list->generation)
        *known = (struct unexplained){stretch + 1, list->stop};
    return true;
}

static bool make_all_ready(struct module_list *list, struct source *source, struct error *error)
{
    for (size_t i = 0; i < list->count;) {
        size_t count = list->count;
        if (!make_ready(list, source, list->modules[i], error))
            return false;
        i += list->count >= count; /* or else that one has gone */
    }
    return true;
}

bool modules_open_all(struct module_list *list, struct source *source, struct error *error)
{
    modules_anticipate(list, source);
    bool going = modules_place(list, source, error) && refresh(list, source, error);
    if (!going || !make_all_ready(list, source, error))
        return false;
    const struct operating_system *system = list->system_of(source);
    return !system->complete ||
           (system->complete(list, source, error) && make_all_ready(list, source, error));
}
