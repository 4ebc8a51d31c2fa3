/* An image's DWARF sections, and libdw's view of them. One thread at a time. */
#ifndef UNWIND_DEBUGINFO_DEBUG_INFO_H
#define UNWIND_DEBUGINFO_DEBUG_INFO_H

#include "unwind/array.h"
#include "unwind/debuginfo/dwarf_view.h"
#include "unwind/debuginfo/scout.h"
#include "unwind/elf/ranges.h"
#include "unwind/elf/section.h"

struct debug_info {
    struct image *image;
    const struct elf_file *file;
    struct section sections[DEBUG_SECTION_COUNT];
    struct dwarf_view view; /* not open if there is no usable debug information */
    struct array units; /* the offsets of those that libdw has met, and of their first entries */
    uint64_t units_end;
    bool has_type_units; /* at hand, if there are any */
    struct scout scout;

    struct side_file *side_files;
    struct side_view *side_views;
    Dwarf *supplement;         /* may be NULL */
    struct side_file *package; /* of split units; may be NULL */
    bool package_sought, lacks_split_file;

    size_t budget;      /* steps left for this look-up */
    bool out_of_memory; /* sticky; what was built since is incomplete, and must be thrown away */
};

/* Fills in a zeroed `info`. Close it whatever happens. */
void debug_info_open(struct debug_info *info, struct image *image);
void debug_info_close(struct debug_info *info);

/* Calls `work` with a fresh budget. It is abandoned midway if libdw runs out of memory, so whatever
 * it allocates must be reachable from `context`. */
void debug_info_run(struct debug_info *info, void (*work)(void *context), void *context);

/* Notes whether an allocation succeeded, and gives the same. */
bool debug_info_allocated(struct debug_info *info, bool succeeded);

/* Takes one step from the budget. False when there is none left, or no memory. */
bool debug_info_step(struct debug_info *info);

void debug_info_warn_damaged(struct debug_info *info);

/* The contents of the length-prefixed record at `offset`. Offsets count from the section's start.
 */
struct cursor debug_info_record(struct debug_info *info, enum debug_section section,
                                uint64_t offset, size_t *offset_size);

/* The root of the unit that holds `offset`, and where that unit ends. */
bool debug_info_unit(struct debug_info *info, uint64_t offset, Dwarf_Die *root, uint64_t *end);
/* The same, for less, where only the attributes of the root are read. */
bool debug_info_root(struct debug_info *info, uint64_t offset, Dwarf_Die *root, uint64_t *end);
/* The same as the first, for a search that keeps no entry: they may be gone after the return. */
bool debug_info_borrow_unit(struct debug_info *info, uint64_t offset, Dwarf_Die *root,
                            uint64_t *end);
void debug_info_return_unit(struct debug_info *info, uint64_t offset);
/* The unit of this entry stays, though it was borrowed. */
void debug_info_keep(struct debug_info *info, Dwarf_Die *die);

/* Gives `text`, having inflated it if it lies among the strings. It takes NULL. */
const char *debug_info_fill_text(struct debug_info *info, const char *text);

/* Both give NULL if there is none. */
static inline const char *debug_info_text(struct debug_info *info, Dwarf_Attribute *attribute)
{
    return debug_info_fill_text(info, dwarf_formstring(attribute));
}

static inline const char *debug_info_name(struct debug_info *info, Dwarf_Die *die)
{
    return debug_info_fill_text(info, dwarf_diename(die));
}

/* What these point at may not be inflated yet. */
#pragma GCC poison dwarf_formstring dwarf_diename

/* Both take a step from the budget. */
bool debug_info_first_child(struct debug_info *info, Dwarf_Die *parent, Dwarf_Die *child);
bool debug_info_next_child(struct debug_info *info, Dwarf_Die *child);

/* The entry that an attribute of `die` refers to. */
bool debug_info_follow(struct debug_info *info, Dwarf_Die *die, unsigned attribute,
                       Dwarf_Die *target);

/* False for the range of code that the linker discarded. */
bool debug_info_is_live(const struct debug_info *info, uint64_t start, uint64_t end);

/* Starts zeroed. */
struct range_walk {
    ptrdiff_t next;
    Dwarf_Addr base, start, end;
};

/* Gives the next range of the code of `die`, or false after the last. */
bool debug_info_next_range(struct debug_info *info, Dwarf_Die *die, struct range_walk *walk);
bool debug_info_covers(struct debug_info *info, Dwarf_Die *die, uint64_t address);

/* Maps the live ranges of `die` to `value`. */
void debug_info_add_ranges(struct debug_info *info, Dwarf_Die *die, struct ranges *ranges,
                           uint64_t value);

#endif
