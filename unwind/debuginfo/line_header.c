#include "unwind/debuginfo/line_header.h"

#include "unwind/array.h"
#include "unwind/debuginfo/source_path.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

/* A file or a directory. */
struct path {
    const char *name;
    uint64_t directory;
};

struct reader {
    struct debug_info *info;
    struct cursor cursor;
    size_t offset_size;
};

static bool add_path(struct reader *reader, struct array *paths, struct path path)
{
    if (!debug_info_step(reader->info) ||
        !debug_info_allocated(reader->info, array_push(paths, &path, sizeof path)))
        reader->cursor.failed = true;
    return !reader->cursor.failed;
}

/* Before version 5, entry 0 of each list is left out. */
static void read_old_paths(struct reader *reader, struct line_header *header, const char *base)
{
    struct cursor *cursor = &reader->cursor;
    struct path path = {.name = base ? base : ""};
    while (add_path(reader, &header->directories, path) && *(path.name = cursor_string(cursor)))
        continue;
    path.name = "";
    while (add_path(reader, &header->files, path) && *(path.name = cursor_string(cursor))) {
        path.directory = cursor_uleb(cursor);
        cursor_uleb(cursor); /* time */
        cursor_uleb(cursor); /* size */
    }
}

static const char *read_string_at(struct reader *reader, enum debug_section section)
{
    struct section *strings = &reader->info->sections[section];
    uint64_t offset = cursor_uint(&reader->cursor, reader->offset_size);
    debug_info_allocated(reader->info, section_fill_string(strings, offset));
    return string_at(strings->whole, offset);
}

/* Sets the name for a string, and the directory for a number. */
static struct path read_field(struct reader *reader, uint64_t form)
{
    struct cursor *cursor = &reader->cursor;
    switch (form) {
    case DW_FORM_string:
        return (struct path){.name = cursor_string(cursor)};
    case DW_FORM_line_strp:
        return (struct path){.name = read_string_at(reader, DEBUG_LINE_STR)};
    case DW_FORM_strp:
        return (struct path){.name = read_string_at(reader, DEBUG_STR)};
    case DW_FORM_udata:
        return (struct path){"", cursor_uleb(cursor)};
    case DW_FORM_data1:
        return (struct path){"", cursor_u8(cursor)};
    case DW_FORM_data2:
        return (struct path){"", cursor_u16(cursor)};
    case DW_FORM_data4:
        return (struct path){"", cursor_u32(cursor)};
    case DW_FORM_data8:
        return (struct path){"", cursor_uint(cursor, 8)};
    case DW_FORM_data16:
        cursor_skip(cursor, 16);
        break;
    case DW_FORM_block:
        cursor_skip(cursor, cursor_uleb(cursor));
        break;
    default:
        cursor->failed = true;
    }
    return (struct path){.name = ""};
}

static void read_paths(struct reader *reader, struct array *paths)
{
    struct cursor *cursor = &reader->cursor;
    unsigned field_count = cursor_u8(cursor);
    const struct cursor first_format = *cursor;
    for (unsigned i = 0; i < 2 * field_count; i++)
        cursor_uleb(cursor);
    for (uint64_t left = cursor_uleb(cursor); left && field_count && !cursor->failed; left--) {
        struct cursor formats = first_format;
        struct path path = {.name = ""};
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t content = cursor_uleb(&formats);
            struct path field = read_field(reader, cursor_uleb(&formats));
            if (content == DW_LNCT_path)
                path.name = field.name;
            else if (content == DW_LNCT_directory_index)
                path.directory = field.directory;
        }
        add_path(reader, paths, path);
    }
}

static bool read_header(struct line_header *header, struct debug_info *info, uint64_t offset,
                        const char *base)
{
    struct reader reader = {.info = info};
    header->program = debug_info_record(info, DEBUG_LINE, offset, &reader.offset_size);
    unsigned version = cursor_u16(&header->program);
    if (version < 2 || version > 5)
        return false;
    if (version >= 5)
        cursor_skip(&header->program, 2); /* the sizes of an address and of a segment selector */
    uint64_t size = cursor_uint(&header->program, reader.offset_size);
    reader.cursor = cursor_take(&header->program, size);

    struct cursor *cursor = &reader.cursor;
    header->instruction_size = cursor_u8(cursor);
    cursor_skip(cursor, version >= 4); /* operations per instruction */
    header->rows_are_statements = cursor_u8(cursor);
    header->line_base = (int8_t)cursor_int(cursor, 1);
    header->line_range = cursor_u8(cursor);
    header->opcode_base = cursor_u8(cursor);
    if (!header->line_range || !header->opcode_base)
        return false;
    header->operand_counts = cursor->bytes + cursor->offset;
    cursor_skip(cursor, header->opcode_base - 1U);
    if (version >= 5) {
        read_paths(&reader, &header->directories);
        read_paths(&reader, &header->files);
    } else {
        read_old_paths(&reader, header, base);
    }
    return !cursor->failed;
}

bool line_header_read(struct line_header *header, struct debug_info *info, Dwarf_Die *root)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (!info->sections[DEBUG_LINE].whole.size ||
        dwarf_formudata(dwarf_attr(root, DW_AT_stmt_list, &attribute), &offset) != 0)
        return false;
    const char *base = debug_info_text(info, dwarf_attr(root, DW_AT_comp_dir, &attribute));
    if (read_header(header, info, offset, base))
        return true;
    debug_info_warn_damaged(info);
    return false;
}

void line_header_free(struct line_header *header)
{
    free(header->directories.items);
    free(header->files.items);
}

char *line_header_path(const struct line_header *header, struct debug_info *info, uint64_t file)
{
    const struct path *files = header->files.items, *directories = header->directories.items;
    if (file >= header->files.count || !*files[file].name)
        return NULL;
    uint64_t directory = files[file].directory;
    bool known = directory < header->directories.count;
    /* Each part is relative to the one before; directory 0 is where the compiler ran. */
    const char *parts[] = {known && directory ? directories[0].name : "",
                           known ? directories[directory].name : "", files[file].name};
    size_t room = 1, length = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        room += strlen(parts[i]) + 1;
    char *path = malloc(room);
    debug_info_allocated(info, path);
    for (size_t i = 0; path && i < COUNT_OF(parts); i++)
        length = source_path_append(path, length, parts[i]);
    return path;
}

const char *line_header_base_name(const struct line_header *header, uint64_t file)
{
    const struct path *files = header->files.items;
    return file < header->files.count ? source_base_name(files[file].name) : "";
}
