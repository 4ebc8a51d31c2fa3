/* One unit's line table.
 *
 * libdw's is of no use here: it sorts the rows of all sequences together, so those of discarded
 * functions, which start at 0, cannot be told from the live ones that they overlap. Nor do we store
 * rows: a look-up runs the program on from a nearby checkpoint. */
#ifndef UNWIND_DEBUGINFO_LINES_H
#define UNWIND_DEBUGINFO_LINES_H

#include "unwind/debuginfo/line_header.h"
#include "unwind/elf/ranges.h"

struct lines {
    struct line_header header;
    struct array checkpoints;
    struct ranges sure;      /* to checkpoints */
    struct ranges from_zero; /* likewise, for sequences that start at 0 and may still be dead */
};

struct source_position {
    uint64_t file; /* for line_header_path() */
    unsigned line, column;
};

/* Fills in a zeroed `lines` for the unit at `root`, as far as that can be done. */
void lines_index(struct lines *lines, struct debug_info *info, Dwarf_Die *root);
void lines_free(struct lines *lines);

/* `known_live` says that the unit is known to have code at `address`. */
bool lines_find(const struct lines *lines, uint64_t address, bool known_live,
                struct source_position *position);

/* Where several sequences may cover `address`, takes the one that begins the function at `entry`
 * closest behind the line where that is `declared`. */
bool lines_find_for(const struct lines *lines, uint64_t entry, struct source_position declared,
                    uint64_t address, struct source_position *position);

struct line_row {
    uint64_t address;
    struct source_position position;
    bool is_statement, ends_prologue;
    bool has_code; /* it is the last at its address */
};

typedef void line_visitor(void *context, const struct line_row *row);

/* The rows of code that is known to be live, from `start` to before `end`. */
void lines_visit(const struct lines *lines, uint64_t start, uint64_t end, line_visitor *visit,
                 void *context);
/* Those of all live code, with no need of an index. */
void lines_visit_all(const struct line_header *header, struct debug_info *info, line_visitor *visit,
                     void *context);

#endif
