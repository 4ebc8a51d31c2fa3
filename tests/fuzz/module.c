/* Loading a module, and all that is then asked of it.
 *
 * Input: whether it is a file or a copy of a target's memory; the bytes. */
#include "arch/registry.h"
#include "tests/fuzz/support/fuzz.h"
#include "unwind/debuginfo/names.h"
#include "unwind/debuginfo/tail_calls.h"
#include "unwind/elf/compare.h"
#include "unwind/elf/overlays.h"
#include "unwind/tables/tables.h"

#include <stdlib.h>
#include <string.h>

enum { LOADED_AT = 0x40000000, SYMBOLS_TRIED = 6, FUNCTION_LIMIT = 4 };

static bool read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct span *memory = context;
    uint64_t offset = address - memory->address;
    if (offset >= memory->size || size > memory->size - offset)
        return false;
    memcpy(bytes, memory->bytes + offset, size);
    return true;
}

static struct image *open_image(struct span contents, uint8_t form, struct image_error *error)
{
    static const struct image_search search = {.find_arch = arch_by_elf};
    uint64_t bias;
    if (!(form & 1))
        return image_from_memory((struct image_memory){read_memory, &contents, contents.size % 2},
                                 LOADED_AT, &search, &bias, error);
    uint8_t *copy = malloc(contents.size + 1);
    require(copy);
    memcpy(copy, contents.bytes, contents.size);
    if (form & 2)
        return image_from_generated(copy, contents.size, &search, error);
    return image_from_bytes("target:/fuzzed", copy, contents.size, &search, error);
}

static void report_damage(void *context, const struct module *module, const struct damage *damage)
{
    check_lookup(LOOKUP_DAMAGED, NULL, NULL, damage);
}

/* An image from memory reads its unwind entries when they are first needed. */
static enum presence read_nothing(void *context, uint64_t address, void *bytes, size_t size,
                                  enum memory_use use)
{
    return ABSENT;
}

static void find_row(struct image *image, uint64_t address)
{
    const struct image_info *info = image_info(image);
    const struct arch *arch =
        arch_by_elf(info->machine, info->flags, info->word_size, info->big_endian);
    struct view view = {.read = read_nothing, .report_damage = report_damage};
    struct attempt attempt = {.arch = arch, .view = &view};
    struct module module = {info->start, info->end, 0, image_contents(image)};
    struct frame frame = {.pc = address, .module = &module, .exact = true};
    struct row row;
    enum method method;
    if (arch && tables_find_row(&attempt, &frame, &row, &method))
        check_lookup(LOOKUP_FOUND, arch, &row, NULL);
}

static void compare_code(const struct image *image, uint64_t address)
{
    const struct image_info *info = image_info(image);
    const struct arch *arch =
        arch_by_elf(info->machine, info->flags, info->word_size, info->big_endian);
    struct piece piece = piece_at(image, address);
    uint8_t other[PIECE_LIMIT];
    require(piece.code.size <= sizeof other);
    for (size_t i = 0; i < piece.code.size; i++)
        other[i] = piece.code.bytes[i % 3 ? i : piece.code.size - 1 - i];
    if (arch) {
        require(piece_differences(image, arch, piece, piece.code.bytes, address) == 0);
        piece_differences(image, arch, piece, other, address);
    }
}

static void examine_address(struct image *image, uint64_t address, uint64_t callee)
{
    struct names names;
    if (names_find(image, address, &names)) {
        require(names.place_count >= 1);
        for (size_t i = 0; i < names.place_count; i++) {
            touch_text(names.places[i].function);
            touch_text(names.places[i].file);
        }
        for (size_t i = 0; i < names.alias_count; i++)
            touch_text(names.aliases[i]);
        names_free(&names);
    }
    struct tail_calls calls;
    tail_calls_find((struct code_place){image, address, NULL},
                    (struct code_place){image, callee, NULL}, &calls);
    find_row(image, address);
    compare_code(image, address);
}

static void examine_contents(struct image *image)
{
    const struct contents *contents = image_contents(image);
    for (size_t i = 0; i < contents->segment_count; i++)
        touch(contents->segments[i].bytes.bytes, contents->segments[i].bytes.size);
    for (size_t i = 0; i < contents->symbol_count; i++) {
        touch_text(contents->symbols[i].name);
        require(i == 0 || contents->symbols[i - 1].address <= contents->symbols[i].address);
    }
    examine_address(image, contents->entry, contents->entry);
    size_t stride = contents->symbol_count / SYMBOLS_TRIED + 1;
    for (size_t i = 0; i < contents->symbol_count; i += stride) {
        const struct symbol *symbol = &contents->symbols[i];
        examine_address(image, symbol->address + symbol->size / 2, contents->symbols[0].address);
    }
}

static void examine(struct image *image)
{
    const struct image_info *info = image_info(image);
    touch_text(info->interpreter);
    touch(info->build_id.bytes, info->build_id.size);
    if (image_prepare(image, PART_TABLES | PART_DEBUG_FRAME | PART_SYMBOLS | PART_PDR))
        examine_contents(image);
    for (size_t i = 0; i < info->overlay_count && i < SYMBOLS_TRIED; i++) {
        struct image *overlay = image_open_overlay(image, i);
        if (overlay && image_prepare(overlay, PART_SYMBOLS))
            examine_contents(overlay);
        image_release(overlay);
    }
    struct symbol found[FUNCTION_LIMIT];
    uint64_t address;
    require(image_find_functions(image, "main", found, FUNCTION_LIMIT) <= FUNCTION_LIMIT);
    image_find_symbol(image, "sink", &address);
    image_imports(image, "abort");
    for (size_t i = 0; image_warning(image, i); i++)
        touch_text(image_warning(image, i));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size == 0)
        return 0;
    struct image_error error = {0};
    struct image *image =
        open_image((struct span){bytes + 1, size - 1, LOADED_AT}, bytes[0], &error);
    if (image)
        examine(image);
    else
        require(*error.message);
    image_release(image);
    return 0;
}
