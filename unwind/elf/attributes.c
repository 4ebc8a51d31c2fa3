#include "unwind/elf/attributes.h"

#include <string.h>

enum { TAG_FILE = 1, TAG_CPU_RAW_NAME = 4, TAG_CPU_NAME, TAG_PROFILE = 7, TAG_COMPATIBILITY = 32 };

static uint64_t find_profile(struct cursor *list)
{
    while (!list->failed) {
        uint64_t tag = cursor_uleb(list);
        bool is_text = tag == TAG_CPU_RAW_NAME || tag == TAG_CPU_NAME ||
                       (tag > TAG_COMPATIBILITY && tag % 2 == 1);
        uint64_t value = is_text ? 0 : cursor_uleb(list);
        if (tag == TAG_PROFILE)
            return value;
        if (is_text || tag == TAG_COMPATIBILITY)
            cursor_string(list);
    }
    return 0;
}

/* A version byte; then the public subsection, whose first list is about the whole file. */
bool attributes_name_microcontroller(const struct elf_file *file)
{
    static const char vendor[] = "aeabi";
    enum { VENDOR_AT = 5, LIST_AT = VENDOR_AT + sizeof vendor, LIST_HEADER = 5 };
    struct span section = elf_file_section_bytes(file, elf_file_section(file, ".ARM.attributes"));
    if (section.size < LIST_AT || section.bytes[0] != 'A' ||
        memcmp(section.bytes + VENDOR_AT, vendor, sizeof vendor) != 0)
        return false;
    struct cursor rest =
        cursor_over(section.bytes + LIST_AT, section.size - LIST_AT, file->big_endian);
    if (cursor_u8(&rest) != TAG_FILE)
        return false;
    struct cursor list = cursor_take(&rest, cursor_u32(&rest) - (uint64_t)LIST_HEADER);
    return find_profile(&list) == 'M';
}
