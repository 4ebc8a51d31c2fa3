#include "server/modules/files.h"

#include "arch/registry.h"
#include "server/base/path.h"
#include "server/base/warnings.h"
#include "server/loop/pool.h"
#include "server/modules/fetch.h"
#include "server/modules/match.h"
#include "unwind/elf/sysroot.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct opening {
    const char *root; /* NULL for a path on this host */
    const char *path;
    struct image_search search;
    struct image *image;
    struct image_error error;
};

struct image_search files_search(const struct files *files)
{
    return (struct image_search){.sysroot = files->sysroot,
                                 .debug_dirs = (const char *const *)files->debug_dirs,
                                 .debug_dir_count = files->debug_dir_count,
                                 .find_arch = arch_by_elf};
}

static void open_image(void *argument)
{
    struct opening *job = argument;
    char resolved[PATH_MAX];
    job->error.kind = IMAGE_ABSENT;
    if (!job->root || sysroot_resolve(job->root, job->path, resolved))
        job->image = image_open(job->root ? resolved : job->path, &job->search, &job->error);
}

struct image *files_open_given(const struct files *files, const char *path, struct error *error)
{
    struct opening job = {.path = path, .search = files_search(files)};
    pool_run(open_image, &job);
    if (!job.image)
        error_set(error, job.error.kind == IMAGE_NO_MEMORY ? ERROR_INTERNAL : ERROR_BAD_FILE, "%s",
                  job.error.message);
    return job.image;
}

const struct arch *arch_of_image(const struct image *image)
{
    const struct image_info *info = image_info(image);
    return arch_by_elf(info->machine, info->flags, info->word_size, info->big_endian);
}

void files_renew(const struct files *files, struct given_file *file)
{
    struct opening job = {.path = image_info(file->image)->path, .search = files_search(files)};
    pool_run(open_image, &job);
    bool fits = job.image && arch_of_image(job.image) == arch_of_image(file->image);
    image_release(fits ? file->image : job.image);
    if (fits)
        file->image = job.image;
}

static bool unknown_name(const char *name, struct error *error)
{
    char known[256];
    size_t length = 0;
    for (size_t i = 0; arch_at(i) && length < sizeof known; i++)
        length += (size_t)snprintf(known + length, sizeof known - length, " %s", arch_at(i)->name);
    return error_set(error, ERROR_INVALID_PARAMS, "unknown architecture '%s'; choose from:%s", name,
                     length ? known : "");
}

bool files_identify(const struct files *files, const char *name, const struct arch **arch,
                    struct error *error)
{
    *arch = name ? arch_by_name(name) : NULL;
    if (name && !*arch)
        return unknown_name(name, error);
    for (size_t i = 0; i < files->given_count; i++) {
        const struct image_info *info = image_info(files->given[i].image);
        const struct arch *own = arch_of_image(files->given[i].image);
        if (!own)
            return error_set(error, ERROR_ARCH_MISMATCH,
                             "%s is for a processor that farstack does not know (%s); give the "
                             "target's own file",
                             info->path,
                             arch_describe_unknown(info->machine, info->word_size).text);
        if (*arch && strcmp(own->name, (*arch)->name) != 0)
            return error_set(error, ERROR_ARCH_MISMATCH,
                             "%s is for %s, not %s; give the target's own file", info->path,
                             own->name, (*arch)->name);
        if (i == 0)
            *arch = own;
    }
    return true;
}

bool files_note_program(struct files *files, const struct image *program, struct error *error)
{
    const char *path = image_info(program)->path;
    if (!path || files->program_folder)
        return true;
    files->program_folder = strndup(path, (size_t)(path_base_name(path) - path));
    return files->program_folder || error_no_memory(error);
}

bool module_is_expected_at(const struct target_module *module, uint64_t address)
{
    uint64_t in_file = module_address_in_file(module, module->given->image, address);
    return contents_segment_at(image_contents(module->given->image), in_file) != NULL;
}

bool files_try(struct source *source, struct target_module *module, struct image *image,
               struct error *error)
{
    enum match match;
    if (module->entry_address)
        module->place.bias =
            arch_wrap(source->arch, module->entry_address - image_info(image)->header_entry);
    if (!match_image(source, module, image, &match, error))
        return false;
    if (match != MATCH_DIFFERENT) {
        module->match = match;
        module_adopt(module, source->arch, image_retain(image));
    } else if (!module->rejected_path) {
        module->match = match;
        if (!(module->rejected_path = strdup(image_info(image)->path)))
            return error_no_memory(error);
    }
    return true;
}

static bool try_path(struct files *files, struct source *source, struct target_module *module,
                     const char *root, const char *path, struct error *error)
{
    if (module->open)
        return true;
    struct opening job = {.root = root, .path = path, .search = files_search(files)};
    pool_run(open_image, &job);
    if (!job.image)
        return job.error.kind != IMAGE_NO_MEMORY || error_no_memory(error);
    /* A namesake for another processor, such as this host's own libc, was never meant. */
    bool done =
        !image_suits(job.image, source->arch) || files_try(source, module, job.image, error);
    image_release(job.image);
    return done;
}

static bool try_folder(struct files *files, struct source *source, struct target_module *module,
                       const char *root, const char *folder, struct error *error)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s%s", folder, module_name(module));
    return length >= (int)sizeof path || try_path(files, source, module, root, path, error);
}

/* An operand may have another name than the target's, such as libx.so.1.2 for libx.so.1. */
static bool try_operands(struct files *files, struct source *source, struct target_module *module,
                         struct error *error)
{
    for (size_t i = 1; i < files->given_count && !module->open; i++) {
        struct image *image = files->given[i].image;
        const struct image_info *info = image_info(image);
        bool likely = strcmp(path_base_name(info->path), module_name(module)) == 0 ||
                      (info->dynamic_size > 0 &&
                       info->dynamic_address + module->place.bias == module->dynamic_address);
        if (likely && !info->is_debug_only && !files_try(source, module, image, error))
            return false;
    }
    return true;
}

bool files_search_host(struct files *files, struct source *source, struct target_module *module,
                       struct error *error)
{
    /* Cross toolchains keep in /lib what the target may have elsewhere. */
    static const char *const usual[] = {"/lib/", "/usr/lib/", "/lib64/", "/"};
    const char *root = files->sysroot, *path = module->target_path;
    if (!try_operands(files, source, module, error) ||
        (root && !try_path(files, source, module, root, path, error)))
        return false;
    for (size_t i = 0; root && i < sizeof usual / sizeof *usual; i++) {
        if (!try_folder(files, source, module, root, usual[i], error))
            return false;
    }
    return (!files->program_folder ||
            try_folder(files, source, module, NULL, files->program_folder, error)) &&
           try_path(files, source, module, NULL, path, error);
}

struct memory_reader {
    struct source *source;
    struct error *error;
    bool failed;
};

static bool read_target(void *context, uint64_t address, void *bytes, size_t size)
{
    struct memory_reader *reader = context;
    enum reading reading = reader->failed
                               ? READ_FAILED
                               : source_read(reader->source, address, bytes, size, reader->error);
    reader->failed = reading == READ_FAILED;
    return reading == READ_OK;
}

enum reading files_read_from_memory(struct files *files, struct source *source, uint64_t header,
                                    struct image **image, uint64_t *bias, struct error *error)
{
    struct memory_reader reader = {.source = source, .error = error};
    struct image_search where = files_search(files);
    struct image_error failure;
    /* A snapshot must hold all that its reader will ask for, and that one reads tables whole. */
    bool is_slow = source->methods->fetch && !source->traits.batches_reads && !source->recording;
    *image = image_from_memory((struct image_memory){read_target, &reader, is_slow}, header, &where,
                               bias, &failure);
    if (!*image && failure.kind == IMAGE_NO_MEMORY)
        reader.failed = !error_no_memory(error);
    if (!reader.failed)
        return *image ? READ_OK : READ_ABSENT;
    image_release(*image);
    *image = NULL;
    return READ_FAILED;
}

static void warn_of_missing_file(const struct files *files, const struct arch *arch,
                                 struct target_module *module)
{
    char usual[64], example[96] = "";
    snprintf(usual, sizeof usual, "/usr/%s", arch->triplet ? arch->triplet : "");
    if (!files->sysroot && arch->triplet && path_is_folder(usual))
        snprintf(example, sizeof example, ", perhaps %s", usual);
    if (module->rejected_path)
        warn(&module->warnings, "mismatch",
             "%s is not the %s that the target runs; give the matching file, or its root with "
             "--sysroot%s",
             module->rejected_path, module_name(module), example);
    else
        warn(&module->warnings, "missingFile",
             "cannot find %s; give the file, or the target's root with --sysroot%s",
             module->target_path, example);
}

bool files_open(struct files *files, struct source *source, struct target_module *module,
                struct error *error)
{
    if (!module->has_no_file && (!files_search_host(files, source, module, error) ||
                                 !fetch_module_file(files, source, module, error)))
        return false;
    if (module->open)
        return true;
    struct image *image = NULL;
    uint64_t bias;
    if (module->header_address && !files->spares_memory &&
        files_read_from_memory(files, source, module->header_address, &image, &bias, error) ==
            READ_FAILED)
        return false;
    if (image)
        module->place.bias = bias;
    if (!module->has_no_file)
        warn_of_missing_file(files, source->arch, module);
    module_adopt(module, source->arch, image);
    return true;
}
