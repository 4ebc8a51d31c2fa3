#include "unwind/elf/hunt.h"

#include "unwind/elf/private.h"
#include "unwind/elf/sysroot.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

void hunt_reject(struct hunt *hunt, const struct elf_file *file)
{
    if (!*hunt->rejected)
        snprintf(hunt->rejected, sizeof hunt->rejected, "%s", file->mapping.path);
}

void hunt_at(struct hunt *hunt, const char *format, ...)
{
    if (hunt->found || hunt->out_of_memory)
        return;
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (length < 0 || length >= PATH_MAX)
        return;

    struct elf_file file;
    struct image_error error;
    if (elf_file_open(&file, path, &error))
        hunt->found = hunt->take(hunt, &file);
    else if (error.kind == IMAGE_INVALID)
        image_warn(hunt->image, "ignoring a debug file: %s", error.message);
    else
        hunt->out_of_memory = error.kind == IMAGE_NO_MEMORY;
}

/* Neither ".." nor a link may lead out of the sysroot. */
static void hunt_in_sysroot(struct hunt *hunt, const char *top, const char *folder,
                            const char *name)
{
    const char *sysroot = hunt->image->search.sysroot;
    char path[PATH_MAX], resolved[PATH_MAX];
    if (sysroot && !hunt->found &&
        snprintf(path, sizeof path, "%s%s/%s", top, folder, name) < PATH_MAX &&
        sysroot_resolve(sysroot, path, resolved))
        hunt_at(hunt, "%s", resolved);
}

const char *hunt_folder_on_target(const struct hunt *hunt, const char *folder)
{
    const char *sysroot = hunt->image->search.sysroot;
    char root[PATH_MAX];
    if (!sysroot || !realpath(sysroot, root))
        return folder;
    size_t length = strlen(root);
    bool is_inside = strncmp(folder, root, length) == 0 && strchr("/", folder[length]);
    return is_inside ? folder + length : folder;
}

void hunt_beside(struct hunt *hunt, const char *folder, const char *subfolder, const char *name)
{
    const char *on_target = hunt_folder_on_target(hunt, folder);
    if (on_target == folder)
        hunt_at(hunt, "%s%s/%s", folder, subfolder, name);
    else
        hunt_in_sysroot(hunt, on_target, subfolder, name);
}

void hunt_under_roots(struct hunt *hunt, const char *folder, const char *name)
{
    const struct image_search *search = &hunt->image->search;
    for (size_t i = 0; i < search->debug_dir_count; i++)
        hunt_at(hunt, "%s%s/%s", search->debug_dirs[i], folder, name);
    hunt_in_sysroot(hunt, SYSTEM_DEBUG_DIR, folder, name);
    hunt_at(hunt, SYSTEM_DEBUG_DIR "%s/%s", folder, name);
}

void hunt_by_build_id(struct hunt *hunt, struct span id)
{
    if (id.size < 2 || id.size > BUILD_ID_LIMIT)
        return;
    char name[2 * BUILD_ID_LIMIT + sizeof "/.debug"];
    size_t length = 0;
    for (size_t i = 0; i < id.size; i++)
        length += (size_t)sprintf(name + length, i ? "%02x" : "%02x/", id.bytes[i]);
    snprintf(name + length, sizeof name - length, ".debug");
    hunt_under_roots(hunt, "/.build-id", name);
}

const char *split_real_path(const char *path, char folder[PATH_MAX])
{
    /* A file that came from the target has no real path. */
    if (!realpath(path, folder))
        snprintf(folder, PATH_MAX, "./%s", path);
    char *slash = strrchr(folder, '/');
    *slash = '\0';
    return slash + 1;
}

void hunt_by_link(struct hunt *hunt, const char *origin, const char *path)
{
    static const char system_prefix[] = SYSTEM_DEBUG_DIR "/";
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char folder[PATH_MAX];
    split_real_path(origin, folder);
    if (strncmp(path, system_prefix, strlen(system_prefix)) == 0)
        hunt_under_roots(hunt, "", path + strlen(system_prefix));
    else if (*path == '/')
        hunt_at(hunt, "%s", path);
    else
        hunt_beside(hunt, folder, "", path);
    if (*path == '/')
        hunt_in_sysroot(hunt, "", "", path);
    if (slash)
        hunt_beside(hunt, folder, "", name);
    hunt_under_roots(hunt, "", name);
}

void hunt_warn(const struct hunt *hunt, const char *kind, const char *path)
{
    image_warn(hunt->image,
               *hunt->rejected
                   ? "the %s %s is damaged or from another build, so names may be missing; give "
                     "the right one's folder with --debug-dir"
                   : "cannot find the %s %s, so names may be missing; give its folder with "
                     "--debug-dir",
               kind, *hunt->rejected ? hunt->rejected : path);
}
