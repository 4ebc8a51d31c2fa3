/* Finding the separate debug file, in the places that GDB has made customary. */
#include "unwind/elf/mini_debug.h"
#include "unwind/elf/private.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct hunt {
    struct image *image;
    const char *link_name; /* "" if there is no debug link */
    uint32_t link_checksum;
    char rejected[PATH_MAX]; /* the first file that belongs to another build */
    bool found, out_of_memory;
};

static void read_link(struct hunt *hunt)
{
    const struct elf_file *file = &hunt->image->file;
    struct span link = elf_file_section_bytes(file, elf_file_section(file, ".gnu_debuglink"));
    struct cursor cursor = cursor_over(link.bytes, link.size, file->big_endian);
    const char *name = cursor_string(&cursor);
    cursor_skip(&cursor, -cursor.offset & 3);
    hunt->link_checksum = cursor_u32(&cursor);
    hunt->link_name = cursor.failed ? "" : name;
}

/* The checksum reads the whole file, so it is only for files without build ids. */
static bool belongs(const struct hunt *hunt, const struct elf_file *file)
{
    const struct image_info *info = &hunt->image->info;
    if (file->header.e_machine != info->machine || file->word_size != info->word_size ||
        file->big_endian != info->big_endian)
        return false;
    bool loaded;
    struct span id = elf_file_build_id(file, &loaded);
    if (id.size && info->build_id.size)
        return id.size == info->build_id.size &&
               memcmp(id.bytes, info->build_id.bytes, id.size) == 0;
    bool sound = *hunt->link_name &&
                 crc32_z(0, file->mapping.bytes, file->mapping.size) == hunt->link_checksum;
    mapping_shed(&file->mapping);
    return sound;
}

static bool adds_anything(const struct elf_file *file, const struct elf_file *own)
{
    return section_exists(file, ".debug_info") ||
           (section_exists(file, ".debug_frame") && !section_exists(own, ".debug_frame")) ||
           (elf_file_section_of_type(file, SHT_SYMTAB) &&
            !elf_file_section_of_type(own, SHT_SYMTAB));
}

__attribute__((format(printf, 2, 3))) static void try_path(struct hunt *hunt, const char *format,
                                                           ...)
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
    if (!elf_file_open(&file, path, &error)) {
        hunt->out_of_memory = error.kind == IMAGE_NO_MEMORY;
        if (error.kind == IMAGE_INVALID)
            image_warn(hunt->image, "ignoring a debug file: %s", error.message);
        return;
    }
    bool useful = adds_anything(&file, &hunt->image->file);
    if (useful && belongs(hunt, &file)) {
        hunt->image->debug_file = file;
        hunt->found = true;
        return;
    }
    if (!*hunt->rejected && (useful || !file.section_count))
        memcpy(hunt->rejected, path, (size_t)length + 1);
    elf_file_close(&file);
}

/* Tries `folder`/`name` under each folder of debug files. */
static void try_roots(struct hunt *hunt, const char *folder, const char *name)
{
    const struct image_search *search = &hunt->image->search;
    for (size_t i = 0; i < search->debug_dir_count; i++)
        try_path(hunt, "%s%s/%s", search->debug_dirs[i], folder, name);
    if (search->sysroot)
        try_path(hunt, "%s" SYSTEM_DEBUG_DIR "%s/%s", search->sysroot, folder, name);
    try_path(hunt, SYSTEM_DEBUG_DIR "%s/%s", folder, name);
}

static void try_build_id(struct hunt *hunt)
{
    struct span id = hunt->image->info.build_id;
    if (id.size < 2)
        return;
    char name[2 * BUILD_ID_LIMIT + sizeof "/.debug"];
    size_t length = 0;
    for (size_t i = 0; i < id.size; i++)
        length += (size_t)sprintf(name + length, i ? "%02x" : "%02x/", id.bytes[i]);
    snprintf(name + length, sizeof name - length, ".debug");
    try_roots(hunt, "/.build-id", name);
}

/* `folder` as the target would spell it. */
static const char *without_sysroot(const char *folder, const char *sysroot)
{
    char root[PATH_MAX];
    if (!sysroot || !realpath(sysroot, root))
        return folder;
    size_t length = strlen(root);
    return strncmp(folder, root, length) == 0 && folder[length] == '/' ? folder + length : folder;
}

static void try_names(struct hunt *hunt)
{
    const struct image *image = hunt->image;
    char folder[PATH_MAX];
    if (hunt->found || !image->info.path || (!*hunt->link_name && !image->search.debug_dir_count) ||
        !realpath(image->info.path, folder))
        return;
    char *own_name = strrchr(folder, '/');
    *own_name++ = '\0';
    if (*hunt->link_name) {
        try_path(hunt, "%s/%s", folder, hunt->link_name);
        try_path(hunt, "%s/.debug/%s", folder, hunt->link_name);
        try_roots(hunt, without_sysroot(folder, image->search.sysroot), hunt->link_name);
        try_roots(hunt, "", hunt->link_name);
    }
    /* A folder of unstripped copies serves too. */
    for (size_t i = 0; i < image->search.debug_dir_count && image->info.build_id.size; i++) {
        try_path(hunt, "%s/%s.debug", image->search.debug_dirs[i], own_name);
        try_path(hunt, "%s/%s", image->search.debug_dirs[i], own_name);
    }
}

static bool seek(struct image *image)
{
    if (section_exists(&image->file, ".debug_info"))
        return true;
    struct hunt hunt = {.image = image};
    read_link(&hunt);
    try_build_id(&hunt);
    try_names(&hunt);
    if (!hunt.found && *hunt.rejected)
        image_warn(image,
                   "ignoring the debug file %s, which is damaged or from another build; give the "
                   "right one's folder with --debug-dir",
                   hunt.rejected);
    return !hunt.out_of_memory && (hunt.found || mini_debug_open(image, &image->debug_file));
}

const struct elf_file *image_debug_file(struct image *image)
{
    pthread_mutex_lock(&image->debug_file_lock);
    bool sought = image->debug_file_sought || seek(image);
    image->debug_file_sought = sought;
    pthread_mutex_unlock(&image->debug_file_lock);
    if (!sought)
        return NULL;
    return image->debug_file.mapping.path ? &image->debug_file : &image->file;
}
