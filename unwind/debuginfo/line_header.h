/* The header of a DWARF line program, versions 2 to 5. */
#ifndef UNWIND_DEBUGINFO_LINE_HEADER_H
#define UNWIND_DEBUGINFO_LINE_HEADER_H

#include "unwind/debuginfo/debug_info.h"

struct line_header {
    uint8_t instruction_size;
    bool rows_are_statements; /* unless the program says otherwise */
    int8_t line_base;
    uint8_t line_range, opcode_base; /* neither is 0 */
    const uint8_t *operand_counts;   /* of opcodes 1 to opcode_base - 1 */
    struct array directories, files;
    struct cursor program;
};

/* Fills in a zeroed `header` for the unit at `root`. False if it has no usable one. */
bool line_header_read(struct line_header *header, struct debug_info *info, Dwarf_Die *root);
void line_header_free(struct line_header *header);

/* For the caller to free. NULL if there is no such file, or no memory. */
char *line_header_path(const struct line_header *header, struct debug_info *info, uint64_t file);
/* The last part of that, which is borrowed; "" if there is no such file. */
const char *line_header_base_name(const struct line_header *header, uint64_t file);

#endif
