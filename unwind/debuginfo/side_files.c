#include "unwind/debuginfo/side_files.h"

#include "unwind/elf/hunt.h"
#include "unwind/elf/private.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct side_file *side_file_add(struct debug_info *info, struct elf_file *file, const char *suffix)
{
    struct side_file *side = malloc(sizeof *side);
    if (!side) {
        info->out_of_memory = true;
        elf_file_close(file);
        return NULL;
    }
    *side = (struct side_file){.next = info->side_files, .file = *file};
    info->side_files = side;
    for (enum debug_section i = 0; i < DEBUG_SECTION_COUNT; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%s", debug_section_name(i), suffix);
        if (!debug_info_allocated(
                info, section_open(&side->sections[i], info->image, &side->file, name) &&
                          section_fill(&side->sections[i], UINT64_MAX)))
            return NULL;
    }
    return side;
}

struct side_view *side_view_add(struct debug_info *info, const struct side_file *side)
{
    struct side_view *added = calloc(1, sizeof *added);
    debug_info_allocated(info, added);
    if (!added)
        return NULL;
    added->next = info->side_views;
    info->side_views = added;
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        added->view.sections[i] = side->sections[i].whole;
    return added;
}

const struct side_view *side_view_of(const struct debug_info *info, const Dwarf_Die *entry)
{
    const Dwarf *dwarf = dwarf_cu_getdwarf(entry->cu);
    const struct side_view *side = dwarf == info->view.dwarf ? NULL : info->side_views;
    while (side && side->view.dwarf != dwarf)
        side = side->next;
    return side;
}

void side_files_close(struct debug_info *info)
{
    for (struct side_view *side = info->side_views, *next; side; side = next) {
        next = side->next;
        dwarf_view_close(&side->view);
        free(side);
    }
    for (struct side_file *side = info->side_files, *next; side; side = next) {
        next = side->next;
        for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
            section_close(&side->sections[i]);
        elf_file_close(&side->file);
        free(side);
    }
}

struct supplement_link {
    const char *path; /* "" if there is none, and in the supplementary file itself */
    struct span id;
};

/* The GNU form holds the other file's build id. In DWARF 5's, both files hold one checksum. */
static struct supplement_link read_link(const struct elf_file *file)
{
    const Elf64_Shdr *standard = elf_file_section(file, ".debug_sup");
    struct span stored = elf_file_section_bytes(
        file, standard ? standard : elf_file_section(file, ".gnu_debugaltlink"));
    struct cursor cursor = cursor_over(stored.bytes, stored.size, file->big_endian);
    cursor_skip(&cursor, standard ? 3 : 0); /* the version, and which of the two files this is */
    const char *path = cursor_string(&cursor);
    struct cursor id = cursor_take(&cursor, standard ? cursor_uleb(&cursor) : cursor_left(&cursor));
    if (id.failed)
        return (struct supplement_link){.path = ""};
    return (struct supplement_link){path, {id.bytes + id.offset, cursor_left(&id), 0}};
}

static bool take_supplement(struct hunt *hunt, struct elf_file *file)
{
    struct debug_info *info = hunt->context;
    struct supplement_link own = read_link(file);
    bool loaded;
    struct span id = own.id.size ? own.id : elf_file_build_id(file, &loaded);
    struct span wanted = read_link(info->file).id;
    if (*own.path || id.size != wanted.size ||
        (id.size && memcmp(id.bytes, wanted.bytes, id.size) != 0)) {
        hunt_reject(hunt, file);
        elf_file_close(file);
        return false;
    }
    struct side_file *side = side_file_add(info, file, "");
    struct side_view *added = side ? side_view_add(info, side) : NULL;
    if (!added)
        return true;
    /* It may hold only strings, which libdw does not take for DWARF. */
    added->view.sections[DEBUG_LINE] = (struct span){(const uint8_t *)"", 1, 0};
    if (debug_info_allocated(info, dwarf_view_open(&added->view, &side->file))) {
        info->supplement = added->view.dwarf;
        dwarf_setalt(info->view.dwarf, info->supplement);
    }
    return true;
}

void side_files_add_supplement(struct debug_info *info)
{
    struct supplement_link link = read_link(info->file);
    if (!*link.path)
        return;
    struct hunt hunt = {.image = info->image, .take = take_supplement, .context = info};
    hunt_by_build_id(&hunt, link.id);
    hunt_by_link(&hunt, info->file->mapping.path, link.path);
    if (debug_info_allocated(info, !hunt.out_of_memory) && !hunt.found)
        hunt_warn(&hunt, "supplementary debug file", link.path);
}
