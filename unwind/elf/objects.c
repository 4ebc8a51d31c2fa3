#include "unwind/elf/objects.h"

#include "unwind/elf/private.h"
#include "unwind/elf/symbols.h"

#include <string.h>

static bool has_name(const struct symbol_entry *entry, const char *name, size_t length)
{
    if (strncmp(entry->name, name, length) != 0)
        return false;
    const char *rest = entry->name + length;
    return !*rest || strncmp(rest, ".lto_priv.", strlen(".lto_priv.")) == 0 ||
           strncmp(rest, ".llvm.", strlen(".llvm.")) == 0;
}

enum object_search image_find_object(struct image *image, const char *name, size_t limit,
                                     struct object *found)
{
    struct symbol_walk walk;
    size_t length = strlen(name);
    *found = (struct object){0};
    if (!image_intact(image))
        return OBJECT_ABSENT;
    if (!symbols_start(&walk, image))
        return OBJECT_NO_MEMORY;
    if (symbol_table_count(&walk.tables[0]) > limit)
        return OBJECT_ABSENT;
    walk.prefix = name;
    for (struct symbol_entry entry; symbols_next(&walk, &entry);) {
        if (entry.type == STT_FILE || entry.type == STT_TLS || !has_name(&entry, name, length))
            continue;
        struct symbol code = {0};
        bool is_code = symbols_describe(image, &entry, &code);
        *found =
            (struct object){entry.name, is_code ? code.address : entry.value, entry.size, code.isa};
        if (entry.binding != STB_LOCAL)
            break;
    }
    return found->name ? OBJECT_FOUND : OBJECT_ABSENT;
}

enum object_search image_object_at(struct image *image, uint64_t address, struct object *found)
{
    struct symbol_walk walk;
    *found = (struct object){0};
    if (!image_intact(image))
        return OBJECT_ABSENT;
    if (!symbols_start(&walk, image))
        return OBJECT_NO_MEMORY;
    for (struct symbol_entry entry; symbols_next(&walk, &entry);) {
        if (entry.type == STT_OBJECT && address - entry.value < entry.size &&
            (!found->name || entry.size < found->size))
            *found = (struct object){entry.name, entry.value, entry.size, 0};
    }
    return found->name ? OBJECT_FOUND : OBJECT_ABSENT;
}
