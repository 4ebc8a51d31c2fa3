#include "server/os/link_map.h"

#include <elf.h>

/* The words of struct link_map that debuggers may rely on. */
enum { MAP_BIAS, MAP_NAME, MAP_DYNAMIC, MAP_NEXT, MAP_PREVIOUS, MAP_WORDS };
/* Those of struct r_debug. From version 2 on, it leads to that of the next namespace. */
enum { RECORD_VERSION, RECORD_MAP, RECORD_NEXT = 5 };
enum { DYNAMIC_ENTRY_LIMIT = 512, NAMESPACE_LIMIT = 64 };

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

/* A core leaves out a dynamic section that is read-only, and then the file's is as good. */
static enum reading read_dynamic_entry(struct source *source, const struct target_module *program,
                                       uint64_t address, uint64_t entry[2], struct error *error)
{
    const struct arch *arch = source->arch;
    enum reading reading = source_read_words(source, address, entry, 2, error);
    uint8_t bytes[2 * sizeof(uint64_t)];
    if (reading != READ_ABSENT ||
        !module_read_constant(program, address, bytes, 2 * (size_t)arch->word_size))
        return reading;
    for (size_t i = 0; i < 2; i++)
        entry[i] = bytes_to_uint(bytes + i * arch->word_size, arch->word_size, arch->big_endian);
    return READ_OK;
}

static enum reading find_debug_record(struct source *source, const struct target_module *program,
                                      uint64_t *record, struct error *error)
{
    const struct image_info *info = image_info(program->image);
    uint64_t entry_size = 2 * (uint64_t)source->arch->word_size;
    uint64_t count = info->dynamic_size / entry_size;
    for (uint64_t i = first_likely_entry(source->arch, program);
         i < count && i < DYNAMIC_ENTRY_LIMIT; i++) {
        uint64_t entry[2], address = info->dynamic_address + program->place.bias + i * entry_size;
        enum reading reading = read_dynamic_entry(source, program, address, entry, error);
        if (reading != READ_OK || entry[0] == DT_NULL)
            return reading == READ_FAILED ? READ_FAILED : READ_ABSENT;
        if (!leads_to_record(source->arch, entry[0]))
            continue;
        *record = entry[1];
        if (entry[0] != DT_DEBUG) {
            uint64_t origin = entry[0] == source->arch->relative_debug_pointer_tag ? address : 0;
            reading = source_read_words(source, arch_wrap(source->arch, origin + entry[1]), record,
                                        1, error);
        }
        return reading == READ_OK && *record == 0 ? READ_ABSENT : reading;
    }
    return READ_ABSENT;
}

static bool visit(struct link_map *list, const struct source_library *library, struct error *error)
{
    list->count++;
    return list->visit(list->context, library, error);
}

static bool note_first(struct source *source, struct link_map *list, const uint64_t map[MAP_WORDS],
                       struct error *error)
{
    const struct target_module *program = list->program;
    if (!program->image ||
        map[MAP_DYNAMIC] == arch_wrap(source->arch, image_info(program->image)->dynamic_address +
                                                        program->place.bias))
        return true;
    list->has_first = true;
    list->first_bias = map[MAP_BIAS];
    list->first_dynamic_address = map[MAP_DYNAMIC];
    enum reading reading =
        source_read_string(source, map[MAP_NAME], list->first_path, PATH_MAX, error);
    if (reading != READ_OK)
        list->first_path[0] = '\0';
    return reading != READ_FAILED;
}

static bool walk_maps(struct source *source, struct link_map *list, uint64_t address,
                      bool has_program, struct error *error)
{
    uint64_t previous = 0, map[MAP_WORDS];
    for (size_t count = 0;
         address != 0 && count <= LIBRARY_LIMIT + 1 && list->count <= LIBRARY_LIMIT; count++) {
        enum reading reading = source_read_words(source, address, map, MAP_WORDS, error);
        /* No circle can keep the backward links right. */
        if (reading != READ_OK || map[MAP_PREVIOUS] != previous)
            return reading != READ_FAILED;
        char path[PATH_MAX];
        bool is_program = has_program && count == 0;
        if (is_program && !note_first(source, list, map, error))
            return false;
        reading = is_program ? READ_ABSENT
                             : source_read_string(source, map[MAP_NAME], path, sizeof path, error);
        struct source_library library = {path, map[MAP_BIAS], map[MAP_DYNAMIC]};
        if (reading == READ_FAILED || (reading == READ_OK && !visit(list, &library, error)))
            return false;
        previous = address;
        address = map[MAP_NEXT];
    }
    return true;
}

static bool walk_namespaces(struct source *source, struct link_map *list, uint64_t record,
                            struct error *error)
{
    uint64_t word = source->arch->word_size, seen[NAMESPACE_LIMIT];
    enum reading reading = READ_OK;
    for (size_t count = 0; reading == READ_OK && record && count < NAMESPACE_LIMIT; count++) {
        uint64_t words[RECORD_MAP + 1];
        seen[count] = record;
        if ((reading = source_read_words(source, record, words, RECORD_MAP + 1, error)) != READ_OK)
            break;
        if (!walk_maps(source, list, words[RECORD_MAP], count == 0, error))
            return false;
        /* The version is an int. */
        if ((uint32_t)(words[RECORD_VERSION] >> (source->arch->big_endian ? 8 * word - 32 : 0)) < 2)
            break;
        reading = source_read_words(source, record + RECORD_NEXT * word, &record, 1, error);
        for (size_t i = 0; i <= count; i++)
            record = record == seen[i] ? 0 : record;
    }
    return reading != READ_FAILED;
}

static bool list_for_program(struct source *source, struct link_map *list, struct error *error)
{
    const struct source_library *libraries;
    size_t count;
    enum presence presence;
    while ((presence = source_peek_libraries(source, &libraries, &count)) == MISSING) {
        if (!source_fetch(source, error))
            return false;
    }
    if (presence == PRESENT) {
        for (size_t i = 0; i < count; i++) {
            if (!visit(list, &libraries[i], error))
                return false;
        }
        return true;
    }
    uint64_t record;
    enum reading reading = list->program->image
                               ? find_debug_record(source, list->program, &record, error)
                               : READ_ABSENT;
    return reading == READ_OK ? walk_namespaces(source, list, record, error)
                              : reading == READ_ABSENT;
}

bool link_map_list(struct source *source, struct link_map *map, struct error *error)
{
    const struct image *image = map->program->image;
    bool has_list = !image || image_info(image)->interpreter;
    return (!has_list || list_for_program(source, map, error)) &&
           (map->count > 0 || walk_namespaces(source, map, map->record, error));
}

bool link_map_find_record(struct source *source, const struct target_module *module,
                          uint64_t *record, struct error *error)
{
    if ((*record = module_find_symbol(module, source->arch, "_r_debug")) != 0)
        return true;
    uint64_t pointer = module_find_symbol(module, source->arch, "_dl_debug_addr"); /* musl's */
    enum reading reading =
        pointer ? source_read_words(source, pointer, record, 1, error) : READ_ABSENT;
    if (reading != READ_OK)
        *record = 0;
    return reading != READ_FAILED;
}
