#include "unwind/elf/slots.h"

#include "unwind/elf/private.h"
#include "unwind/elf/relocations.h"
#include "unwind/elf/symbols.h"

bool image_find_pointee(const struct image *image, uint64_t pointer, struct symbol *code)
{
    *code = (struct symbol){0};
    const struct segment *segment = image_code_address(image, pointer, code)
                                        ? contents_segment_at(&image->contents, code->address)
                                        : NULL;
    return segment && segment->executable;
}

struct search {
    struct image *image;
    const char *name;
    const struct symbol *resolvers;
    size_t resolver_count;
};

static bool is_resolver(const struct search *search, uint64_t pointer)
{
    struct symbol code;
    for (size_t i = 0; i < search->resolver_count; i++) {
        if (image_code_address(search->image, pointer, &code) &&
            code.address == search->resolvers[i].address)
            return true;
    }
    return false;
}

static bool is_meant(const struct search *search, struct cursor *relocation,
                     struct function_slot *slot)
{
    const struct image *image = search->image;
    const struct symbol_table *table = &image->dynamic_symbols;
    size_t word = image->file.word_size;
    slot->address = cursor_uint(relocation, word);
    uint64_t info = cursor_uint(relocation, word);
    uint64_t number = word == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
    if (number ? number >= symbol_table_count(table) ||
                     !symbol_is_named(symbol_table_entry(table, (size_t)number).name, search->name)
               : search->resolver_count == 0)
        return false;
    struct span held = contents_bytes_at(&image->contents, slot->address);
    struct cursor in_place = cursor_over(held.bytes, held.size, image->file.big_endian);
    slot->first_value = cursor_uint(&in_place, word);
    slot->is_surely_late = !number || !in_place.failed;
    bool has_addend = cursor_left(relocation) > 0;
    uint64_t addend = cursor_uint(relocation, word);
    return number ? addend == 0 : is_resolver(search, has_addend ? addend : slot->first_value);
}

size_t image_find_slots(struct image *image, const char *name, const struct symbol *resolvers,
                        size_t resolver_count, struct function_slot *found, size_t limit)
{
    const struct search search = {image, name, resolvers, resolver_count};
    const struct elf_file *file = &image->file;
    size_t count = 0;
    for (struct relocation_walk walk = relocations_start(file);
         count < limit && relocations_next(&walk);)
        count += is_meant(&search, &walk.relocation, &found[count]);
    return image_intact(image) ? count : 0;
}
