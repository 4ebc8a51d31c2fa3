/* The modules of a process. */
#include "server/base/warnings.h"
#include "server/os/jit.h"
#include "server/os/link_map.h"
#include "server/os/program.h"
#include "server/os/systems.h"

#include <elf.h>
#include <string.h>

enum { SMALLEST_PAGE = 4096 };

static bool is_dynamic(const struct image *image)
{
    return image_info(image)->interpreter != NULL;
}

static void anticipate(const struct module_list *list, struct source *source)
{
    struct span auxv;
    const struct source_library *libraries;
    const char *path;
    size_t count;
    const struct image *given = list->files.given_count ? list->files.given[0].image : NULL;
    if (list->knows_loader)
        return;
    source_peek_auxv(source, &auxv);
    if (!given)
        source_peek_executable(source, &path);
    if (!given || is_dynamic(given))
        source_peek_libraries(source, &libraries, &count);
}

/* Adds the program, and the user's other files whose places are known. */
static bool place(struct module_list *list, struct source *source, struct error *error)
{
    struct target_module *program = module_new("", 0);
    if (!modules_add(list, program, error))
        return false;
    program->permanent = true;
    list->program = program;
    if (!program_open(list, source, error))
        return false;
    for (size_t i = 1; i < list->files.given_count; i++) {
        const struct given_file *file = &list->files.given[i];
        const struct image_info *info = image_info(file->image);
        if (!file->has_bias && (info->movable || info->is_debug_only))
            continue;
        struct target_module *module = module_new(info->path, file->bias);
        if (!modules_add(list, module, error))
            return false;
        module->permanent = true;
        module_adopt(module, source->arch, image_retain(file->image));
    }
    return true;
}

static struct target_module *add_loaded(struct module_list *list, const char *path, uint64_t header,
                                        struct error *error)
{
    struct target_module *module = module_new(path, header);
    if (!modules_add(list, module, error))
        return NULL;
    module->header_address = header;
    return module;
}

/* These two are there from the first instruction on, before any list names them. */
static bool add_loader_and_vdso(struct module_list *list, struct source *source,
                                struct error *error)
{
    uint64_t loader, vdso;
    if (!auxv_read(source, AT_BASE, &loader, error) ||
        !auxv_read(source, AT_SYSINFO_EHDR, &vdso, error))
        return false;
    const struct image *program = list->program->image;
    if (!loader && module_is_loader(list->program)) {
        list->interpreter = list->program;
        if (!link_map_find_record(source, list->program, &list->debug_record, error))
            return false;
    }
    if (loader && !list->interpreter) {
        const char *path = program && is_dynamic(program) ? image_info(program)->interpreter : NULL;
        if (!(list->interpreter = add_loaded(list, path ? path : "ld.so", loader, error)))
            return false;
        list->interpreter->permanent = true;
    }
    if (vdso) {
        struct target_module *module = add_loaded(list, "linux-vdso.so.1", vdso, error);
        if (!module)
            return false;
        module->permanent = module->has_no_file = true;
    }
    list->knows_loader = true;
    return true;
}

/* Modules that the target still has gather at the front of the list, in its order. */
struct merge {
    struct module_list *list;
    size_t kept;
};

static void keep(struct merge *merge, size_t index)
{
    struct target_module **modules = merge->list->modules, *module = modules[index];
    modules[index] = modules[merge->kept];
    modules[merge->kept++] = module;
}

static bool is_listed_as(const struct target_module *module, const struct source_library *library)
{
    if (module->announced.entry)
        return false;
    if (module->has_no_file)
        return library->dynamic_address - module->header_address < SMALLEST_PAGE;
    if (module->permanent)
        return module->place.bias == library->bias && library->bias != 0;
    return module->place.bias == library->bias &&
           module->dynamic_address == library->dynamic_address &&
           strcmp(module->target_path, library->path) == 0;
}

static bool merge_library(void *context, const struct source_library *library, struct error *error)
{
    struct merge *merge = context;
    struct module_list *list = merge->list;
    size_t index = merge->kept;
    if (index > LIBRARY_LIMIT) {
        warn(&list->program->warnings, "limit",
             "the target lists more than %d libraries; the later ones are ignored", LIBRARY_LIMIT);
        return true;
    }
    /* The dynamic linker is in every namespace. */
    if (list->interpreter && is_listed_as(list->interpreter, library) &&
        modules_index_of(list, list->interpreter) < index)
        return true;
    while (index < list->count && !is_listed_as(list->modules[index], library))
        index++;
    if (index == list->count) {
        if (!*library->path)
            return true;
        struct target_module *module = add_loaded(list, library->path, library->bias, error);
        if (!module)
            return false;
        module->dynamic_address = library->dynamic_address;
        list->started = true;
    }
    /* What comes before the dynamic linker was loaded with the program, and stays. */
    for (size_t i = 0; list->modules[index] == list->interpreter && i < merge->kept; i++)
        list->modules[i]->permanent = true;
    keep(merge, index);
    return true;
}

static bool refresh(struct module_list *list, struct source *source, struct error *error)
{
    if (!list->knows_loader && !add_loader_and_vdso(list, source, error))
        return false;
    struct merge merge = {.list = list, .kept = 1};
    struct link_map map = {list->modules[0], list->debug_record, merge_library, .context = &merge};
    if (!link_map_list(source, &map, error))
        return false;
    list->lists_nothing = map.count == 0;
    for (size_t i = list->count; i-- > merge.kept;) {
        if (!list->modules[i]->permanent && !list->modules[i]->announced.entry)
            modules_remove(list, i);
    }
    for (size_t i = 0; i < list->count; i++) {
        struct target_module *module = list->modules[i];
        module->unconfirmed = module->announced.entry || (module->image && !module->permanent);
    }
    struct source_library first = {map.first_path, map.first_bias, map.first_dynamic_address};
    return !map.has_first || list->program != list->interpreter ||
           program_add_loaded(list, source, &first, error);
}

/* Some loaders leave the program's pointer to the list at 0, and a static program has none. */
static bool list_by_symbol(struct module_list *list, struct source *source, struct error *error)
{
    struct target_module *keeper = list->interpreter ? list->interpreter : list->program;
    if (!list->lists_nothing || list->has_sought_record)
        return true;
    if ((!keeper->open && !files_open(&list->files, source, keeper, error)) ||
        !link_map_find_record(source, keeper, &list->debug_record, error))
        return false;
    list->has_sought_record = true;
    return !list->debug_record || refresh(list, source, error);
}

/* A compiler's own library need not be on the stack. Files that are not on this host are costly. */
static bool open_libraries(struct module_list *list, struct source *source, struct error *error)
{
    enum { REMOTE_LIMIT = 8 };
    for (size_t i = 0; i < list->count; i++) {
        struct target_module *module = list->modules[i];
        if (module->open || module->has_no_file)
            continue;
        bool may_fetch = list->opened_for_jit < REMOTE_LIMIT;
        if (!files_search_host(&list->files, source, module, error))
            return false;
        list->opened_for_jit += !module->open;
        if (!module->open && may_fetch && !files_open(&list->files, source, module, error))
            return false;
    }
    return true;
}

static bool is_unknown(const struct module_list *list, const uint64_t *address)
{
    const struct module *module;
    return !address || modules_peek(list, *address, &module) == ABSENT;
}

/* Looks for modules in the ways that cost more: in a list of libraries that only a symbol leads to,
 * and in those of JIT compilers. If `address` is not NULL, it opens libraries as it must to find a
 * module there. */
static bool search(struct module_list *list, struct source *source, const uint64_t *address,
                   struct error *error)
{
    list->files.spares_memory = false;
    if (!list_by_symbol(list, source, error) ||
        (is_unknown(list, address) && !jit_list(list, source, error)))
        return false;
    if (!address || !is_unknown(list, address))
        return true;
    if (list->lists_nothing && list->interpreter)
        warn(&list->program->warnings, "noLibraries",
             "the target's list of libraries is empty or damaged, so their code has no names; give "
             "each as FILE@BIAS");
    return open_libraries(list, source, error) && jit_list(list, source, error);
}

static bool explain(struct module_list *list, struct source *source, uint64_t address,
                    struct error *error)
{
    uint8_t byte;
    const struct module *module;
    enum reading reading = source_read(source, address, &byte, 1, error);
    if (reading == READ_FAILED ||
        (reading == READ_ABSENT && source_lost_code_at(source, address) != LOST_CODE))
        return reading == READ_ABSENT;
    if (!search(list, source, &address, error) || !modules_resolve(list, source, address, error))
        return false;
    list->generation += modules_peek(list, address, &module) == PRESENT;
    return true;
}

static bool complete(struct module_list *list, struct source *source, struct error *error)
{
    return search(list, source, NULL, error);
}

static bool open_module(struct module_list *list, struct source *source,
                        struct target_module *module, struct error *error)
{
    return module == list->modules[0] ? program_open(list, source, error)
                                      : files_open(&list->files, source, module, error);
}

/* qemu-user reads the auxiliary vector from the guest's stack. A dynamic linker that is run as a
 * program moves it from there. */
static bool note_start(struct source *source, struct error *error)
{
    uint64_t entry;
    return !source->traits.stops_one_thread || auxv_read(source, AT_ENTRY, &entry, error);
}

const struct operating_system process_system = {
    .refresh = refresh,
    .open = open_module,
    .explain = explain,
    .note_start = note_start,
    .anticipate = anticipate,
    .place = place,
    .complete = complete,
    .confirm_generated = jit_confirm,
};
