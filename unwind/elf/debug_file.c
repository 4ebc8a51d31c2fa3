/* Finding the separate debug file. */
#include "unwind/elf/hunt.h"
#include "unwind/elf/layout_match.h"
#include "unwind/elf/mini_debug.h"
#include "unwind/elf/private.h"

#include <isa-l/crc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct debug_link {
    const char *name; /* "" if there is none */
    uint32_t checksum;
};

static struct debug_link read_link(const struct elf_file *file)
{
    struct span link = elf_file_section_bytes(file, elf_file_section(file, ".gnu_debuglink"));
    struct cursor cursor = cursor_over(link.bytes, link.size, file->big_endian);
    const char *name = cursor_string(&cursor);
    cursor_skip(&cursor, -cursor.offset & 3);
    uint32_t checksum = cursor_u32(&cursor);
    return (struct debug_link){cursor.failed ? "" : name, checksum};
}

static bool lies_alike(struct hunt *hunt, const struct elf_file *file)
{
    enum layout_match match = layout_match(hunt->image, file);
    hunt->out_of_memory = match == LAYOUT_NO_MEMORY;
    if (match == LAYOUT_SAME)
        image_warn(hunt->image,
                   "the debug file %s is laid out like %s, but nothing shows that it is from the "
                   "same build; link with --build-id",
                   file->mapping.path, hunt->image->info.path);
    return match == LAYOUT_SAME || match == LAYOUT_SAME_CODE;
}

/* The checksum reads the whole file, so it is only for files without build ids. */
static bool belongs(struct hunt *hunt, const struct elf_file *file)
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
    const struct debug_link *link = hunt->context;
    bool sound = *link->name
                     ? crc32_gzip_refl(0, file->mapping.bytes, file->mapping.size) == link->checksum
                     : id.size == info->build_id.size && lies_alike(hunt, file);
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

static bool take(struct hunt *hunt, struct elf_file *file)
{
    bool useful = adds_anything(file, &hunt->image->file);
    if (useful && belongs(hunt, file)) {
        hunt->image->debug_file = *file;
        return true;
    }
    if (useful || !file->section_count)
        hunt_reject(hunt, file);
    elf_file_close(file);
    return false;
}

static void try_names(struct hunt *hunt, const char *link_name)
{
    const struct image *image = hunt->image;
    if (hunt->found || !image->info.path || (!*link_name && !image->search.debug_dir_count))
        return;
    char folder[PATH_MAX];
    const char *own_name = split_real_path(image->info.path, folder);
    if (*link_name) {
        hunt_beside(hunt, folder, "", link_name);
        hunt_beside(hunt, folder, "/.debug", link_name);
        hunt_under_roots(hunt, hunt_folder_on_target(hunt, folder), link_name);
        hunt_under_roots(hunt, "", link_name);
    }
    /* A folder of unstripped copies serves too. */
    for (size_t i = 0; i < image->search.debug_dir_count; i++) {
        hunt_at(hunt, "%s/%s.debug", image->search.debug_dirs[i], own_name);
        hunt_at(hunt, "%s/%s", image->search.debug_dirs[i], own_name);
    }
}

/* The user has not said whose they are, so one that does not fit is another module's. */
static void try_given_files(struct hunt *hunt)
{
    const struct image_search *search = &hunt->image->search;
    struct stat status;
    for (size_t i = 0; i < search->debug_dir_count; i++) {
        if (stat(search->debug_dirs[i], &status) == 0 && S_ISREG(status.st_mode))
            hunt_at(hunt, "%s", search->debug_dirs[i]);
    }
    *hunt->rejected = '\0';
}

static bool seek(struct image *image)
{
    if (section_exists(&image->file, ".debug_info"))
        return true;
    struct debug_link link = read_link(&image->file);
    struct hunt hunt = {.image = image, .take = take, .context = &link};
    try_given_files(&hunt);
    hunt_by_build_id(&hunt, image->info.build_id);
    try_names(&hunt, link.name);
    if (!hunt.found && *hunt.rejected)
        image_warn(image,
                   "ignoring the debug file %s, which is damaged or from another build; give the "
                   "right one's folder with --debug-dir",
                   hunt.rejected);
    return !hunt.out_of_memory && (hunt.found || mini_debug_open(image, &image->debug_file));
}

const struct elf_file *image_debug_file(struct image *image)
{
    image = image->whole ? image->whole : image;
    pthread_mutex_lock(&image->debug_file_lock);
    bool sought = image->debug_file_sought || seek(image);
    image->debug_file_sought = sought;
    pthread_mutex_unlock(&image->debug_file_lock);
    if (!sought)
        return NULL;
    return image->debug_file.mapping.path ? &image->debug_file : &image->file;
}
