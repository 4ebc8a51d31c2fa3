/* What the user gave: programs, libraries and debug files in any order, and folders. */
#include "server/base/path.h"
#include "server/modules/files.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Below the root of an unpacked debug package, or below its usr. */
static const char *const package_folders[] = {"usr/lib/debug", "lib/debug"};

static bool add_debug_place(struct files *files, const char *path)
{
    char *copy = strdup(path);
    if (copy)
        files->debug_dirs[files->debug_dir_count++] = copy;
    return copy != NULL;
}

static bool add_debug_dir(struct files *files, const char *folder)
{
    if (!add_debug_place(files, folder))
        return false;
    if (access(folder, F_OK) != 0)
        files->absent_debug_dir = files->debug_dirs[files->debug_dir_count - 1];
    for (size_t i = 0; i < sizeof package_folders / sizeof *package_folders; i++) {
        char below[PATH_MAX];
        if (snprintf(below, sizeof below, "%s/%s", folder, package_folders[i]) < PATH_MAX &&
            path_is_folder(below))
            return add_debug_place(files, below);
    }
    return true;
}

static bool copy_folders(struct files *files, const struct attach_options *options,
                         struct error *error)
{
    if (options->sysroot && !path_is_folder(options->sysroot))
        return error_set(error, ERROR_BAD_FILE,
                         "the sysroot %s is not a folder; give the one that holds the target's lib",
                         options->sysroot);
    size_t most = 2 * options->debug_dir_count + options->elf_count;
    bool copied = (!options->sysroot || (files->sysroot = strdup(options->sysroot))) &&
                  (files->debug_dirs = calloc(most + 1, sizeof(char *)));
    for (size_t i = 0; copied && i < options->debug_dir_count; i++)
        copied = add_debug_dir(files, options->debug_dirs[i]);
    return copied || error_no_memory(error);
}

bool image_is_debug_file_of(const struct image *debug_file, const struct image *image)
{
    const struct image_info *own = image_info(debug_file), *other = image_info(image);
    if (!own->is_debug_only || other->is_debug_only || own->build_id.size != other->build_id.size)
        return false;
    if (own->build_id.size)
        return memcmp(own->build_id.bytes, other->build_id.bytes, own->build_id.size) == 0;
    return own->header_entry == other->header_entry && own->start == other->start &&
           own->end == other->end;
}

/* Where the program is given too, it takes the earlier of their places and any bias, and the debug
 * file goes behind the list. */
static void set_aside_paired(struct files *files)
{
    struct given_file *given = files->given;
    for (size_t i = files->given_count; i-- > 0;) {
        size_t j = 0;
        while (j < files->given_count && !image_is_debug_file_of(given[i].image, given[j].image))
            j++;
        if (j == files->given_count)
            continue;
        struct given_file debug_file = given[i], whole = given[j];
        if (!whole.has_bias)
            whole = (struct given_file){whole.image, debug_file.has_bias, debug_file.bias};
        size_t later = i > j ? i : j;
        given[i + j - later] = whole;
        memmove(&given[later], &given[later + 1], (files->given_count - later - 1) * sizeof *given);
        given[--files->given_count] = debug_file;
        files->paired_count++;
    }
}

/* An image keeps the places that it searches, so the others are opened again once those are known.
 */
static bool take_debug_files(struct files *files, struct error *error)
{
    size_t places = files->debug_dir_count;
    for (size_t i = 0; i < files->given_count; i++) {
        const struct image_info *info = image_info(files->given[i].image);
        if (info->is_debug_only && !add_debug_place(files, info->path))
            return error_no_memory(error);
    }
    for (size_t i = 0; places < files->debug_dir_count && i < files->given_count; i++) {
        struct image *before = files->given[i].image;
        struct image *again = files_open_given(files, image_info(before)->path, error);
        if (!again)
            return false;
        files->given[i].image = again;
        image_release(before);
    }
    if (places < files->debug_dir_count)
        set_aside_paired(files);
    return true;
}

bool files_init(struct files *files, const struct attach_options *options, struct error *error)
{
    if (!copy_folders(files, options, error))
        return false;
    if (options->source_map_count > 0 &&
        !(files->source_map = source_map_new(options->source_map, options->source_map_count)))
        return error_no_memory(error);
    if (!(files->given = calloc(options->elf_count + 1, sizeof *files->given)))
        return error_no_memory(error);
    for (size_t i = 0; i < options->elf_count; i++) {
        const struct elf_operand *operand = &options->elf[i];
        struct image *image = files_open_given(files, operand->path, error);
        if (!image)
            return false;
        files->given[files->given_count++] =
            (struct given_file){image, operand->has_bias, operand->bias};
    }
    return take_debug_files(files, error) &&
           (options->elf_count == 0 || image_info(files->given[0].image)->is_debug_only ||
            files_note_program(files, files->given[0].image, error));
}

void files_free(struct files *files)
{
    for (size_t i = 0; i < files->given_count + files->paired_count; i++)
        image_release(files->given[i].image);
    for (size_t i = 0; i < files->debug_dir_count; i++)
        free(files->debug_dirs[i]);
    free(files->given);
    free(files->debug_dirs);
    free(files->sysroot);
    free(files->program_folder);
    json_decref(files->source_map);
    *files = (struct files){0};
}

void files_warn(const struct files *files, const struct image *program, struct warnings *warnings)
{
    if (files->absent_debug_dir)
        warn(warnings, "missingFile",
             "%s is not a folder; give --debug-dir the one that holds the debug files",
             files->absent_debug_dir);
    for (size_t i = 0; program && i < files->given_count; i++) {
        const struct image *image = files->given[i].image;
        const struct image_info *info = image_info(image);
        if (info->is_debug_only && info->is_program && info->build_id.size && image != program &&
            !image_is_debug_file_of(image, program))
            warn(warnings, "mismatch",
                 "the debug file %s is not from the build that the target runs; give the matching "
                 "one",
                 info->path);
    }
}
