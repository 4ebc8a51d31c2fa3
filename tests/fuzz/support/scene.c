#include "tests/fuzz/support/scene.h"

#include "unwind/signal.h"
#include "unwind/tables/dwarf/cfi.h"

#include <stdlib.h>
#include <string.h>

enum {
    TRAMPOLINES = 0x70000000,
    TRAMPOLINE_SPACING = 64,
    LONG_SIZE = 128 << 10,
    BLOCK_SIZE = 1024,
    ALL_PARTS = PART_TABLES | PART_DEBUG_FRAME | PART_SYMBOLS | PART_PDR,
};

static bool is_missing(struct scene *scene, uint64_t key)
{
    if (scene->items[key % SCENE_ITEMS] == FETCHED)
        return false;
    scene->items[key % SCENE_ITEMS] = WANTED;
    return true;
}

static enum presence read_memory(void *context, uint64_t address, void *bytes, size_t size,
                                 enum memory_use use)
{
    struct scene *scene = context;
    require(address == arch_wrap(scene->arch, address));
    if (is_missing(scene, address / BLOCK_SIZE))
        return MISSING;
    if (use == MEMORY_REGISTER) {
        require(size <= sizeof(uint64_t) && address % size == 0);
        memcpy(bytes, &scene->registers[address / size % SCENE_REGISTERS], size);
        return PRESENT;
    }
    const struct span areas[] = {
        scene->stack, scene->code, {scene->trampolines, TRAMPOLINES_SIZE, TRAMPOLINES}};
    for (size_t i = 0; i < COUNT_OF(areas); i++) {
        uint64_t offset = address - areas[i].address;
        if (offset < areas[i].size && size <= areas[i].size - offset) {
            memcpy(bytes, areas[i].bytes + offset, size);
            return PRESENT;
        }
    }
    return ABSENT;
}

static enum presence read_register(void *context, const char *names, size_t size, uint64_t *value)
{
    struct scene *scene = context;
    const struct arch *arch = scene->arch;
    const uint8_t own_slots[] = {arch->pc, arch->sp, arch->link};
    uint64_t key = 0;
    digest_add(&key, names, strlen(names));
    key %= UINT16_MAX;
    size_t index = COUNT_OF(own_slots) + key % (SCENE_REGISTERS - COUNT_OF(own_slots));
    for (size_t i = 0; i < COUNT_OF(own_slots); i++)
        if (own_slots[i] != NO_SLOT && word_list_has(names, arch->registers[own_slots[i]].name))
            index = i;
    if (is_missing(scene, key))
        return MISSING;
    *value = low_bytes(scene->registers[index], size);
    return scene->absent_registers >> key % 32 & 1 ? ABSENT : PRESENT;
}

static enum presence find_module(void *context, uint64_t address, const struct module **module)
{
    struct scene *scene = context;
    if (is_missing(scene, SCENE_ITEMS - 1))
        return MISSING;
    *module = &scene->module;
    bool covers = address >= scene->module.start && address < scene->module.end;
    return scene->options & SCENE_MODULE && covers ? PRESENT : ABSENT;
}

static void want_parts(void *context, const struct module *module, unsigned parts)
{
    ((struct scene *)context)->wanted_parts |= parts;
}

static void report_damage(void *context, const struct module *module, const struct damage *damage)
{
    check_lookup(LOOKUP_DAMAGED, NULL, NULL, damage);
}

static bool ram_at(void *context, size_t index, struct address_range *range)
{
    const struct scene *scene = context;
    *range = (struct address_range){scene->stack.address, scene->stack.address + scene->stack.size};
    return index == 0 && !scene->view.is_process && range->end > range->start;
}

static void plant_trampolines(struct scene *scene)
{
    const struct signal_abi *abi = scene->arch->signals;
    bool big_endian = arch_code_is_big_endian(scene->arch);
    for (size_t i = 0; abi && abi->frames[i].code.unit_count; i++) {
        const struct trampoline *code = &abi->frames[i].code;
        require((i + 1) * TRAMPOLINE_SPACING < TRAMPOLINES_SIZE);
        uint8_t *next = scene->trampolines + (i + 1) * TRAMPOLINE_SPACING;
        for (size_t unit = 0; unit < code->unit_count; unit++)
            for (size_t at = 0; at < code->unit_size; at++)
                *next++ = code->units[unit] >> 8 * (big_endian ? code->unit_size - 1 - at : at);
    }
}

static void lengthen(struct span *span)
{
    if (span->size == 0 || span->size >= LONG_SIZE)
        return;
    uint8_t *bytes = realloc((void *)span->bytes, LONG_SIZE);
    require(bytes);
    for (size_t size = span->size; size < LONG_SIZE; size *= 2)
        memcpy(bytes + size, bytes, size < LONG_SIZE - size ? size : LONG_SIZE - size);
    *span = (struct span){bytes, LONG_SIZE, span->address};
}

/* Each is a distance from the one before, whose lowest bit is the instruction set, and a size. */
static void take_symbols(struct scene *scene, struct cursor *input, uint64_t address)
{
    scene->contents.symbols = scene->symbols;
    scene->contents.symbol_count = cursor_u8(input) % SCENE_SYMBOLS;
    for (size_t i = 0; i < scene->contents.symbol_count; i++) {
        struct code_address step = arch_code_address(scene->arch, cursor_u16(input));
        uint16_t size = cursor_u16(input);
        address += step.address;
        scene->symbols[i] = (struct symbol){address, size, "function", step.isa, .sized = size & 2};
    }
}

static struct span part_of(struct span whole, size_t offset, size_t size)
{
    if (offset >= whole.size || size > whole.size - offset)
        return (struct span){0};
    return (struct span){whole.bytes + offset, size, whole.address + offset};
}

static void take_module(struct scene *scene, struct cursor *input)
{
    const struct arch *arch = scene->arch;
    uint64_t address = cursor_u32(input) / 2, bias = take_address(input, arch);
    uint16_t tables[4];
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        tables[i] = cursor_u16(input);
    scene->contents.entry = address + cursor_u16(input);
    take_symbols(scene, input, address);
    scene->code = take_copy(input, SIZE_MAX, arch_wrap(arch, address + bias));
    if ((scene->options & SCENE_LONG_CODE) == SCENE_LONG_CODE)
        lengthen(&scene->code);

    struct span file = {scene->code.bytes, scene->code.size, address};
    scene->segment = (struct segment){address, file.size, .executable = true};
    if (scene->options & SCENE_FILE)
        scene->segment.bytes = file;
    scene->contents.segments = &scene->segment;
    scene->contents.segment_count = 1;
    scene->contents.big_endian = arch->big_endian;
    scene->contents.eh_frame =
        cfi_table_new(&(struct cfi_source){.frames = part_of(file, tables[0], tables[1]),
                                           .word_size = arch->word_size,
                                           .big_endian = arch->big_endian});
    if (strncmp(arch->name, "arm", 3) == 0)
        scene->contents.exidx = part_of(file, tables[2], tables[3]);
    scene->contents.ready = ALL_PARTS;
    scene->module = (struct module){scene->code.address, scene->code.address + file.size, bias,
                                    &scene->contents};
}

bool scene_take(struct scene *scene, struct cursor *input)
{
    memset(scene, 0, sizeof *scene);
    scene->options = cursor_u8(input);
    const struct arch *arch = scene->arch = take_processor(input);
    if (!arch)
        return false;
    scene->view = (struct view){.context = scene,
                                .read = read_memory,
                                .read_register = read_register,
                                .find_module = find_module,
                                .want_parts = want_parts,
                                .report_damage = report_damage,
                                .ram_at = ram_at,
                                .is_process = scene->options & SCENE_PROCESS};
    for (size_t i = 0; i < SCENE_REGISTERS; i++)
        scene->registers[i] = take_address(input, arch);
    scene->absent_registers = cursor_u32(input);
    uint64_t stack = take_address(input, arch);
    scene->stack = take_copy(input, cursor_u16(input), stack);
    if (scene->options & SCENE_LONG_STACK)
        lengthen(&scene->stack);
    plant_trampolines(scene);
    take_module(scene, input);
    return true;
}

void scene_free(struct scene *scene)
{
    cfi_table_free((struct cfi_table *)scene->contents.eh_frame);
    free_copy(scene->code);
    free_copy(scene->stack);
}

void scene_empty_cache(struct scene *scene)
{
    for (size_t i = 0; i < SCENE_ITEMS; i++)
        scene->items[i] = UNFETCHED;
    scene->contents.ready = 0;
}

bool scene_fetch(struct scene *scene)
{
    unsigned gained = scene->wanted_parts & ~scene->contents.ready;
    scene->contents.ready |= scene->wanted_parts;
    for (size_t i = 0; i < SCENE_ITEMS; i++) {
        gained |= scene->items[i] & WANTED;
        scene->items[i] &= ~WANTED;
    }
    return gained;
}
