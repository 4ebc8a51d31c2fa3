#include "server/os/program.h"

#include "server/base/warnings.h"

#include <elf.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SMALLEST_PAGE = 4096 };

bool auxv_read(struct source *source, uint64_t type, uint64_t *value, struct error *error)
{
    enum reading reading = source_read_auxv(source, type, value, error);
    if (reading == READ_ABSENT)
        *value = 0;
    return reading != READ_FAILED;
}

static bool read_program_path(struct source *source, char path[PATH_MAX], struct error *error)
{
    const char *named;
    enum presence presence;
    while ((presence = source_peek_executable(source, &named)) == MISSING) {
        if (!source_fetch(source, error))
            return false;
    }
    if (presence == PRESENT) {
        snprintf(path, PATH_MAX, "%s", named);
        return true;
    }
    uint64_t address;
    enum reading reading = source_read_auxv(source, AT_EXECFN, &address, error);
    if (reading == READ_OK)
        reading = source_read_string(source, address, path, PATH_MAX, error);
    if (reading == READ_ABSENT)
        snprintf(path, PATH_MAX, "program");
    return reading != READ_FAILED;
}

/* The program headers follow the ELF header in its page, and its entry point gives the bias. */
static bool locate_program(struct target_module *program, struct source *source,
                           struct error *error)
{
    uint64_t headers, entry, linked_entry;
    if (!auxv_read(source, AT_PHDR, &headers, error) || !auxv_read(source, AT_ENTRY, &entry, error))
        return false;
    program->header_address = headers - headers % SMALLEST_PAGE;
    enum reading reading =
        headers ? source_read_words(source, program->header_address + offsetof(Elf64_Ehdr, e_entry),
                                    &linked_entry, 1, error)
                : READ_ABSENT;
    if (reading == READ_OK)
        program->place.bias = arch_wrap(source->arch, entry - linked_entry);
    else
        program->entry_address = entry;
    return reading != READ_FAILED;
}

static bool rename_module(struct target_module *module, const char *path, struct error *error)
{
    char *copy = strdup(path);
    if (!copy)
        return error_no_memory(error);
    free(module->target_path);
    module->target_path = copy;
    return true;
}

static bool open_unnamed_program(struct module_list *list, struct source *source,
                                 struct target_module *program, struct error *error)
{
    char path[PATH_MAX];
    return read_program_path(source, path, error) && rename_module(program, path, error) &&
           locate_program(program, source, error) &&
           files_open(&list->files, source, program, error) &&
           (!program->image || files_note_program(&list->files, program->image, error));
}

static bool open_given_program(struct module_list *list, struct source *source, struct error *error)
{
    struct target_module *program = list->modules[0];
    const struct given_file *file = &list->files.given[0];
    const struct image_info *info = image_info(file->image);
    uint64_t entry;
    if (!auxv_read(source, AT_ENTRY, &entry, error) || !rename_module(program, info->path, error))
        return false;
    uint64_t loaded_bias = entry ? arch_wrap(source->arch, entry - info->header_entry) : file->bias;
    uint64_t bias = program->place.bias = file->has_bias ? file->bias : loaded_bias;
    bool fits_entry = info->movable ? loaded_bias % SMALLEST_PAGE == 0 : loaded_bias == 0;
    if ((file->has_bias || fits_entry) && !files_try(source, program, file->image, error))
        return false;
    if (list->follows_exec && !program->open) {
        free(program->rejected_path);
        program->rejected_path = NULL;
        program->match = MATCH_UNKNOWN;
        program->place.bias = 0;
        return open_unnamed_program(list, source, program, error);
    }
    if (fits_entry && bias != loaded_bias && program->match != MATCH_SAME)
        warn(&program->warnings, "mismatch",
             "%s seems to be loaded with the bias 0x%" PRIx64 ", not 0x%" PRIx64
             "; leave the bias out, and it is found",
             info->path, loaded_bias, bias);
    if (program->open)
        return true;

    struct image *image = NULL;
    program->match = MATCH_DIFFERENT;
    if (!program->rejected_path && !(program->rejected_path = strdup(info->path)))
        return error_no_memory(error);
    if (!locate_program(program, source, error) ||
        files_read_from_memory(&list->files, source, program->header_address, &image, &bias,
                               error) == READ_FAILED)
        return false;
    module_adopt(program, source->arch, image);
    warn(&program->warnings, "mismatch",
         "%s is not the program that the target runs, so its names are not used; give the file "
         "from the same build",
         info->path);
    return true;
}

bool module_is_loader(const struct target_module *module)
{
    struct image *image = module->image;
    return image && image_info(image)->movable && !image_info(image)->interpreter &&
           (image_exports(image, "_r_debug") || image_exports(image, "_dl_debug_addr"));
}

/* A program that needs a dynamic linker, in a process where the kernel loaded none, may have been
 * started by one. Otherwise the first module stays closed. */
static bool try_loader(struct module_list *list, struct source *source, struct error *error)
{
    uint64_t entry, base;
    if (!image_info(list->files.given[0].image)->interpreter)
        return true;
    if (!auxv_read(source, AT_ENTRY, &entry, error) || !auxv_read(source, AT_BASE, &base, error))
        return false;
    if (!entry || base || list->files.given[0].has_bias)
        return true;
    struct target_module *loader = module_new("", 0);
    if (!loader)
        return error_no_memory(error);
    loader->replacements = list->modules[0]->replacements;
    loader->suspect = list->modules[0]->suspect;
    loader->permanent = true;
    bool opened = open_unnamed_program(list, source, loader, error);
    if (opened && module_is_loader(loader))
        modules_exchange(list, list->modules[0], loader);
    else
        module_release(loader);
    return opened;
}

/* A debug file has no code and no unwind tables, so it only lends its names to the program's own
 * file, or to what memory holds of that. If neither is to be had, the first module stays closed. */
static bool open_behind_debug_file(struct module_list *list, struct source *source,
                                   struct error *error)
{
    const struct given_file *file = &list->files.given[0];
    if (!image_info(file->image)->is_debug_only || file->has_bias)
        return true;
    struct target_module *program = module_new("", 0);
    if (!program)
        return error_no_memory(error);
    program->replacements = list->modules[0]->replacements;
    program->suspect = list->modules[0]->suspect;
    program->permanent = true;
    bool opened = open_unnamed_program(list, source, program, error);
    const struct image_info *info = opened && program->image ? image_info(program->image) : NULL;
    bool is_identified =
        info && info->build_id.size && image_is_debug_file_of(file->image, program->image);
    if (is_identified && !program->rejected_path)
        warnings_clear(&program->warnings); /* its file is not missed */
    if (is_identified || (info && (info->path || info->build_id.size)))
        modules_exchange(list, list->modules[0], program);
    else
        module_release(program);
    return opened;
}

bool program_open(struct module_list *list, struct source *source, struct error *error)
{
    if (list->files.given_count == 0)
        return open_unnamed_program(list, source, list->modules[0], error);
    return try_loader(list, source, error) &&
           (list->modules[0]->open || open_behind_debug_file(list, source, error)) &&
           (list->modules[0]->open || open_given_program(list, source, error));
}

/* glibc gives the program no name in its list, but has moved its own arguments out of the way. */
static bool read_loaded_path(struct module_list *list, struct source *source, char path[PATH_MAX],
                             struct error *error)
{
    uint64_t address = module_find_symbol(list->modules[0], source->arch, "_dl_argv");
    enum reading reading = address ? READ_OK : READ_ABSENT;
    for (int level = 0; level < 2 && reading == READ_OK; level++)
        reading = source_read_words(source, address, &address, 1, error);
    if (reading == READ_OK)
        reading = source_read_string(source, address, path, PATH_MAX, error);
    if (reading == READ_ABSENT)
        snprintf(path, PATH_MAX, "program");
    return reading != READ_FAILED;
}

bool program_add_loaded(struct module_list *list, struct source *source,
                        const struct source_library *map, struct error *error)
{
    char read[PATH_MAX];
    const char *path = map->path;
    if (list->files.given_count && !list->follows_exec &&
        image_info(list->files.given[0].image)->interpreter)
        path = image_info(list->files.given[0].image)->path;
    if (!*path && !read_loaded_path(list, source, read, error))
        return false;
    struct target_module *program = module_new(*path ? path : read, map->bias);
    if (!program)
        return error_no_memory(error);
    program->header_address = map->bias;
    program->dynamic_address = map->dynamic_address;
    program->permanent = true;
    if (!files_open(&list->files, source, program, error)) {
        module_release(program);
        return false;
    }
    if (!modules_add(list, program, error))
        return false;
    list->program = program;
    return true;
}
