#include "server/modules/link_map.h"

#include <elf.h>
#include <limits.h>

/* The words of struct link_map that debuggers may rely on. */
enum { MAP_BIAS, MAP_NAME, MAP_DYNAMIC, MAP_NEXT, MAP_PREVIOUS, MAP_WORDS };
enum { DYNAMIC_ENTRY_LIMIT = 512 };

static bool leads_to_record(const struct arch *arch, uint64_t tag)
{
    if (!arch->debug_pointer_tag)
        return tag == DT_DEBUG;
    return tag == arch->debug_pointer_tag || tag == arch->relative_debug_pointer_tag;
}

/* The index of the first entry of the file's own dynamic section that is worth reading. */
static uint64_t first_likely_entry(const struct arch *arch, const struct target_module *program)
{
    struct span held =
        contents_bytes_at(program->place.contents, image_info(program->image)->dynamic_address);
    struct cursor entries = cursor_over(held.bytes, held.size, arch->big_endian);
    for (uint64_t index = 0;; index++) {
        uint64_t tag = cursor_uint(&entries, arch->word_size);
        if (leads_to_record(arch, tag))
            return index;
        if (tag == DT_NULL || !cursor_skip(&entries, arch->word_size))
            return 0;
    }
}

static enum reading find_debug_record(struct stub *stub, const struct target_module *program,
                                      uint64_t *record, struct error *error)
{
    const struct image_info *info = image_info(program->image);
    uint64_t entry_size = 2 * (uint64_t)stub->arch->word_size;
    uint64_t count = info->dynamic_size / entry_size;
    for (uint64_t i = first_likely_entry(stub->arch, program); i < count && i < DYNAMIC_ENTRY_LIMIT;
         i++) {
        uint64_t entry[2], address = info->dynamic_address + program->place.bias + i * entry_size;
        enum reading reading = stub_read_words(stub, address, entry, 2, error);
        if (reading != READ_OK || entry[0] == DT_NULL)
            return reading == READ_FAILED ? READ_FAILED : READ_ABSENT;
        if (!leads_to_record(stub->arch, entry[0]))
            continue;
        *record = entry[1];
        if (entry[0] != DT_DEBUG) {
            uint64_t origin = entry[0] == stub->arch->relative_debug_pointer_tag ? address : 0;
            reading =
                stub_read_words(stub, arch_wrap(stub->arch, origin + entry[1]), record, 1, error);
        }
        return reading == READ_OK && *record == 0 ? READ_ABSENT : reading;
    }
    return READ_ABSENT;
}

static bool walk_maps(struct stub *stub, uint64_t address, library_visitor *visit, void *context,
                      struct error *error)
{
    uint64_t previous = 0, map[MAP_WORDS];
    for (size_t count = 0; address != 0 && count <= LIBRARY_LIMIT + 1; count++) {
        enum reading reading = stub_read_words(stub, address, map, MAP_WORDS, error);
        /* No circle can keep the backward links right. */
        if (reading != READ_OK || map[MAP_PREVIOUS] != previous)
            return reading != READ_FAILED;
        char path[PATH_MAX];
        reading = count == 0 ? READ_ABSENT /* the program itself */
                             : stub_read_string(stub, map[MAP_NAME], path, sizeof path, error);
        struct rsp_library library = {path, map[MAP_BIAS], map[MAP_DYNAMIC]};
        if (reading == READ_FAILED || (reading == READ_OK && !visit(context, &library, error)))
            return false;
        previous = address;
        address = map[MAP_NEXT];
    }
    return true;
}

bool link_map_list(struct stub *stub, const struct target_module *program, library_visitor *visit,
                   void *context, struct error *error)
{
    const struct rsp_library *libraries;
    size_t count;
    enum rsp_datum datum;
    while ((datum = rsp_peek_libraries(stub->rsp, &libraries, &count)) == RSP_MISSING) {
        if (!stub_fetch(stub, error))
            return false;
    }
    if (datum == RSP_PRESENT) {
        for (size_t i = 0; i < count; i++) {
            if (!visit(context, &libraries[i], error))
                return false;
        }
        return true;
    }

    uint64_t record, first_map;
    enum reading reading =
        program && program->image ? find_debug_record(stub, program, &record, error) : READ_ABSENT;
    if (reading == READ_OK)
        reading = stub_read_words(stub, record + stub->arch->word_size, &first_map, 1, error);
    if (reading != READ_OK)
        return reading == READ_ABSENT;
    return walk_maps(stub, first_map, visit, context, error);
}
