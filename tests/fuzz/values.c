/* From debug information to the text of values, in frames whose registers and memory are junk.
 *
 * Input: an ELF file. */
#include "arch/registry.h"
#include "server/source/source.h"
#include "server/values/inquiry.h"
#include "tests/fuzz/support/fuzz.h"

#include <stdlib.h>

enum { FRAME_COUNT = 6, STACK = 0x7000000, ROUND_LIMIT = 1000, CHILDREN_TRIED = 3 };

struct trial {
    struct target_module *module;
    struct frame frames[FRAME_COUNT];
    struct registers registers[FRAME_COUNT];
    struct attempt attempt;
    struct arena arena;
    struct inquiry inquiry;
};

static enum presence read_junk(void *context, uint64_t address, void *bytes, size_t size,
                               enum memory_use use)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)((address + i) % 5 ? (address + i) * 37 >> 2 : 0);
    return address % 61 ? PRESENT : ABSENT;
}

static enum presence read_whole_register(void *context, const char *names, struct span *value)
{
    *value = (struct span){(const uint8_t *)"sixteen bytes...", 16, 0};
    return PRESENT;
}

static enum presence find_module(void *context, uint64_t address, const struct module **module)
{
    const struct trial *trial = context;
    *module = &trial->module->place;
    return module_holds(trial->module, address) ? PRESENT : ABSENT;
}

static void ignore_damage(void *context, const struct module *module, const struct damage *damage)
{
}

/* Each frame is at the first call, or else in the middle, of one of the functions. */
static void make_frames(struct trial *trial, const struct arch *arch)
{
    const struct contents *contents = trial->module->place.contents;
    for (size_t i = 0; i < FRAME_COUNT; i++) {
        const struct symbol *symbol =
            &contents->symbols[contents->symbol_count - 1 - i % contents->symbol_count];
        struct frame *frame = &trial->frames[i];
        *frame = (struct frame){.pc = symbol->address + symbol->size / 8 * 4,
                                .sp = STACK + 256 * i,
                                .module = &trial->module->place,
                                .isa = symbol->isa,
                                .has_sp = true,
                                .exact = true};
        struct sweep sweep;
        for (bool more = i > 0 && sweep_begin(&sweep, &trial->inquiry.scene, i);
             more && frame->exact && sweep_next(&sweep);) {
            frame->exact = !flow_is_call(sweep.operation.main.flow);
            frame->pc = frame->exact ? frame->pc : sweep.next;
        }
        for (uint8_t slot = 0; slot < arch->register_count; slot++)
            registers_set(&trial->registers[i], slot, frame->sp + (slot == arch->sp ? 0 : slot));
    }
}

static struct value_list list(struct trial *trial, const struct value_request *request)
{
    struct scene *scene = &trial->inquiry.scene;
    const struct frame *frame = &trial->frames[request->frame];
    struct value_list values = {0};
    struct error error = {0};
    for (unsigned round = 0; round < ROUND_LIMIT && catalog_answer(scene->catalog); round++) {
        trial->attempt.missed = false;
        const struct scope *scope =
            catalog_scope(scene->catalog, trial->module->image, frame_lookup_address(frame), NULL,
                          frame->exact ? 0 : frame->pc);
        struct standpoint standpoint = {{scene, request->frame, frame->module, scope},
                                        scope ? scope->levels : NULL};
        bool is_listed = !trial->attempt.missed &&
                         inquiry_list(&trial->inquiry, &standpoint, request, &values, &error);
        require(trial->attempt.missed == catalog_has_questions(scene->catalog));
        if (!trial->attempt.missed) {
            require(is_listed || *error.message);
            return is_listed ? values : (struct value_list){0};
        }
    }
    return (struct value_list){0};
}

static void examine(struct trial *trial, struct value_request request)
{
    struct value_list values = list(trial, &request);
    for (size_t i = 0, tried = 0; i < values.count; i++) {
        const struct shown_value *value = &values.items[i];
        require(value->name && !value->text != !value->unavailable);
        require(strlen(value->text ? value->text : value->unavailable) < 3 * LINE_SIZE);
        touch_text(value->type);
        if (value->child_count && request.depth < 2 && tried++ < CHILDREN_TRIED) {
            struct value_request inner = request;
            inner.path[inner.depth++] = (uint32_t)i;
            inner.count = CHILDREN_TRIED;
            examine(trial, inner);
        }
    }
}

static void try_module(struct trial *trial, const struct arch *arch)
{
    static const struct source source = {.traits.is_process = true};
    const struct module_list modules = {
        .modules = &trial->module, .count = 1, .program = trial->module};
    const struct view view = {.context = trial,
                              .read = read_junk,
                              .read_whole_register = read_whole_register,
                              .find_module = find_module,
                              .report_damage = ignore_damage,
                              .is_process = true};
    const struct register_log registers = {(char *)trial->registers, sizeof *trial->registers};
    struct inquiry *inquiry = &trial->inquiry;
    trial->attempt = (struct attempt){.arch = arch, .view = &view};
    inquiry->scene = (struct scene){
        &trial->attempt,    catalog_new(&trial->attempt), trial->frames, &registers, FRAME_COUNT,
        .context = inquiry, .home_of = inquiry_home_of};
    inquiry->source = &source;
    inquiry->modules = &modules;
    inquiry->arena = &trial->arena;
    inquiry->has_all_modules = true;
    require(inquiry->scene.catalog);
    make_frames(trial, arch);
    for (size_t i = 0; i < FRAME_COUNT; i++) {
        examine(trial, (struct value_request){.frame = i, .root = ROOT_ARGUMENTS});
        examine(trial, (struct value_request){.frame = i, .root = ROOT_LOCALS});
    }
    examine(trial, (struct value_request){.root = ROOT_STATICS});
    examine(trial, (struct value_request){.expression = "&ring.next->next[1].octet"});
    examine(trial, (struct value_request){.expression = "*opaque"});
    catalog_free(inquiry->scene.catalog);
    arena_free(&trial->arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct image_search search = {.find_arch = arch_by_elf};
    struct image_error error;
    uint8_t *copy = malloc(size + 1);
    struct trial *trial = calloc(1, sizeof *trial);
    require(copy && trial && (trial->module = module_new("fuzzed", 0)));
    if (size)
        memcpy(copy, bytes, size);
    struct image *image = image_from_bytes("target:/fuzzed", copy, size, &search, &error);
    const struct image_info *info = image ? image_info(image) : NULL;
    const struct arch *arch =
        info ? arch_by_elf(info->machine, info->flags, info->word_size, info->big_endian) : NULL;
    if (arch && image_prepare(image, PART_TABLES | PART_DEBUG_FRAME | PART_SYMBOLS | PART_PDR) &&
        image_contents(image)->symbol_count > 0) {
        module_adopt(trial->module, arch, image_retain(image));
        try_module(trial, arch);
    }
    image_release(image);
    module_release(trial->module);
    free(trial);
    return 0;
}
