/* libdw's view of a set of DWARF sections.
 *
 * libdw is shown a made-up ELF file that holds only the sections that we need. Given the real
 * one, it would inflate every debug section at once, and open other files on its own. */
#ifndef UNWIND_DEBUGINFO_DWARF_VIEW_H
#define UNWIND_DEBUGINFO_DWARF_VIEW_H

#include "unwind/elf/file.h"

#include <elfutils/libdw.h>

enum debug_section {
    DEBUG_INFO,
    DEBUG_LINE,
    DEBUG_ARANGES,
    DEBUG_ABBREV,
    DEBUG_TYPES,
    DEBUG_LOC,
    DEBUG_LOCLISTS,
    DEBUG_STR,
    DEBUG_LINE_STR, /* this and those below are inflated whole */
    DEBUG_STR_OFFSETS,
    DEBUG_ADDR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_SECTION_COUNT
};

/* Such as ".debug_info". */
const char *debug_section_name(enum debug_section section);

struct dwarf_view {
    struct span sections[DEBUG_SECTION_COUNT]; /* borrowed */
    bool big_endian;
    struct facade *facade;
    Elf *elf;
    Dwarf *dwarf;
};

/* Opens a view whose sections, taken from `file`, are filled in and that is otherwise zeroed. False
 * when out of memory. Close it whatever happens. */
bool dwarf_view_open(struct dwarf_view *view, const struct elf_file *file);
void dwarf_view_close(struct dwarf_view *view);

/* Calls `work`, which alone may use a view. False if libdw ran out of memory and abandoned it. */
bool dwarf_view_run(void (*work)(void *context), void *context);

/* Both give a failed cursor for what lies outside the section. */
struct cursor dwarf_view_at(const struct dwarf_view *view, enum debug_section section,
                            uint64_t offset);
struct cursor dwarf_view_value(const struct dwarf_view *view, const Dwarf_Attribute *attribute);

#endif
