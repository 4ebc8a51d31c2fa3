/* Debug information that lies in further files: what dwz has moved to a supplementary file, and the
 * split units of .dwo and .dwp files. One that cannot be found leaves a warning. */
#ifndef UNWIND_DEBUGINFO_SIDE_FILES_H
#define UNWIND_DEBUGINFO_SIDE_FILES_H

#include "unwind/debuginfo/debug_info.h"

/* All of these are freed with the debug_info. */
struct side_file {
    struct side_file *next;
    struct elf_file file;
    struct section sections[DEBUG_SECTION_COUNT];
};

struct side_view {
    struct side_view *next;
    struct dwarf_view view;
    /* Of a split unit. */
    uint64_t base_address, id;
    Dwarf_Die root;
};

/* Takes over `file`, and reads its sections, whose names end in `suffix`. NULL without memory. */
struct side_file *side_file_add(struct debug_info *info, struct elf_file *file, const char *suffix);

/* A view of the whole file, which the caller may narrow, and then opens. NULL without memory. */
struct side_view *side_view_add(struct debug_info *info, const struct side_file *side);

/* The one that holds an entry, or NULL. */
const struct side_view *side_view_of(const struct debug_info *info, const Dwarf_Die *entry);

/* Joins the supplementary file, if there is one, to `info->view`. */
void side_files_add_supplement(struct debug_info *info);

void side_files_close(struct debug_info *info);

#endif
