/* The modules of a guest's process. */
#include "server/modules/match.h"
#include "server/os/linux/mappings.h"

#include <stdlib.h>

enum { FILE_LIMIT = 4096, VDSO_SIZE_LIMIT = 128 << 10 };

static struct process *process_of(struct source *source)
{
    return (struct process *)source;
}

static bool is_mapped_as(const struct target_module *module, const struct mapped_file *file)
{
    return module->file_key == file->dentry && module->header_address == file->range.start;
}

static void add_file(struct process *process, struct guest_reader *reader,
                     const struct mapped_file *file)
{
    struct module_list *list = &process->space.modules;
    char room[PATH_MAX];
    struct target_module *module =
        module_new(mappings_path(process->kernel, reader, file, room), file->range.start);
    if (reader->failed) {
        module_release(module);
        return;
    }
    if (!modules_add(list, module, reader->error)) {
        reader->failed = true;
        return;
    }
    module->header_address = file->range.start;
    module->mapped_end = file->range.end;
    module->file_key = file->dentry;
    if (process->start.entry - file->range.start < file->range.end - file->range.start) {
        module->entry_address = process->start.entry;
        list->program = module;
    }
}

static bool refresh(struct module_list *list, struct source *source, struct error *error)
{
    struct process *process = process_of(source);
    struct guest_reader reader = guest_reader_of(process->space.machine, error);
    struct array found = {0};
    mappings_list(process, &reader, &found);
    const struct mapped_file *files = found.items;
    size_t count = reader.failed ? 0 : found.count < FILE_LIMIT ? found.count : FILE_LIMIT;
    for (size_t i = list->count; !reader.failed && i-- > 0;) {
        size_t j = 0;
        while (j < count && !is_mapped_as(list->modules[i], &files[j]))
            j++;
        if (j < count)
            list->modules[i]->mapped_end = files[j].range.end;
        else if (!list->modules[i]->has_no_file)
            modules_remove(list, i);
    }
    for (size_t j = 0, known = list->count; j < count && !reader.failed; j++) {
        size_t i = 0;
        while (i < known && !is_mapped_as(list->modules[i], &files[j]))
            i++;
        if (i == known)
            add_file(process, &reader, &files[j]);
    }
    free(found.items);
    process->listed_at = process->seen_at;
    process->listed_when = task_now();
    return !reader.failed;
}

static bool place(struct module_list *list, struct source *source, struct error *error)
{
    uint64_t header = process_of(source)->start.vdso;
    struct target_module *vdso = header ? module_new("linux-vdso.so.1", header) : NULL;
    if (!header)
        return true;
    if (!modules_add(list, vdso, error))
        return false;
    vdso->header_address = header;
    vdso->mapped_end = header + VDSO_SIZE_LIMIT;
    vdso->has_no_file = true;
    return true;
}

/* A process has only the pages that it has touched, which may not tell what a file is. Another that
 * maps the same file may have shown it. */
static bool borrow_file(const struct kernel *kernel, struct target_module *module)
{
    struct target_module **files = kernel->files.items;
    for (size_t i = 0; i < kernel->files.count && !module->open; i++) {
        const struct target_module *other = files[i];
        if (other->file_key != module->file_key || other->has_no_file != module->has_no_file)
            continue;
        module->place.bias = arch_wrap(kernel->arch, other->place.bias + module->header_address -
                                                         other->header_address);
        module->match = other->match;
        module->is_identified = true;
        module_adopt(module, kernel->arch, image_retain(other->image));
    }
    return module->open;
}

/* An operand may have any name, so only its build id can tell that it is this file. */
static bool try_operands(const struct files *files, struct source *source,
                         struct target_module *module, struct error *error)
{
    for (size_t i = 0; i < files->given_count && !module->open && !module->has_no_file; i++) {
        struct image *image = files->given[i].image;
        const struct image_info *info = image_info(image);
        struct target_module trial = {.place.bias = info->movable ? module->header_address : 0};
        enum match match = MATCH_UNKNOWN;
        bool is_placed = info->movable ? info->start == 0 : info->start == module->header_address;
        if (is_placed && !match_image(source, &trial, image, &match, error))
            return false;
        if (match == MATCH_SAME && !files_try(source, module, image, error))
            return false;
    }
    return true;
}

static bool open_module(struct module_list *list, struct source *source,
                        struct target_module *module, struct error *error)
{
    struct kernel *kernel = process_of(source)->kernel;
    if (!module->replacements && borrow_file(kernel, module))
        return true;
    if (!try_operands(&list->files, source, module, error) ||
        (!module->open && !files_open(&list->files, source, module, error)))
        return false;
    if (!module->image || !module->is_identified ||
        (!image_info(module->image)->path && !module->has_no_file))
        return true;
    if (!array_push(&kernel->files, &module, sizeof(void *)))
        return error_no_memory(error);
    module_retain(&module->place);
    return true;
}

/* The list may have been presumed unchanged. */
static bool explain(struct module_list *list, struct source *source, uint64_t address,
                    struct error *error)
{
    const struct process *process = process_of(source);
    const struct module *module;
    if (process->listed_at == process->seen_at)
        return true;
    if (!refresh(list, source, error))
        return false;
    list->generation += modules_peek(list, address, &module) != ABSENT;
    return true;
}

const struct operating_system *process_system_of(const struct source *source)
{
    static const struct operating_system system = {
        .refresh = refresh, .open = open_module, .explain = explain, .place = place};
    (void)source;
    return &system;
}
