#include "unwind/debuginfo/scene.h"

#include "unwind/elf/private.h"
#include "unwind/evaluate.h"
#include "unwind/tables/tables.h"

enum { NULL_PAGE = 4096, SEARCHED_FRAMES = 1024, ABOVE_LAST_FRAME = 16 << 10 };

struct site site_of_frame(struct scene *scene, size_t index)
{
    const struct frame *frame = &scene->frames[index];
    struct site site = {.scene = scene, .index = index, .module = frame->module};
    if (frame->module) {
        uint64_t pc = module_file_address(scene->attempt->arch, frame->module, frame->pc);
        site.scope =
            catalog_scope(scene->catalog, scene->home_of(scene->context, frame->module).image,
                          frame->exact ? pc : pc - 1, NULL, frame->exact ? 0 : pc);
    }
    return site;
}

/* A trap's frame is followed by a copy of itself, which stands for the boundary. */
static bool is_copy(const struct frame *frame, const struct frame *next)
{
    return next->kind != FRAME_CALL && next->pc == frame->pc && next->sp == frame->sp;
}

bool site_find_caller(const struct site *site, size_t *caller)
{
    const struct scene *scene = site->scene;
    *caller = site->index + 1;
    if (*caller >= scene->count || *caller == scene->gap)
        return false;
    const struct frame *frame = &scene->frames[site->index], *next = frame + 1;
    return frame->kind == FRAME_CALL && next->guess == frame->guess && !is_copy(frame, next);
}

/* A table may be wrong in an epilogue, where the walk has asked the code as well. */
bool site_find_cfa(const struct site *site, uint64_t *cfa)
{
    const struct scene *scene = site->scene;
    size_t caller;
    struct row row;
    struct registers registers;
    enum method method;
    if (site->has_left || site->index >= scene->count)
        return false;
    if (site_find_caller(site, &caller) && scene->frames[caller].has_sp &&
        !scene->frames[caller].exact) {
        const struct arch *arch = scene->attempt->arch;
        *cfa = arch_wrap(arch, scene->frames[caller].sp + (uint64_t)arch->cfa_bias);
        return true;
    }
    const struct frame *frame = &scene->frames[site->index];
    return tables_find_row(scene->attempt, frame, &row, &method) && method == METHOD_CFI &&
           row_find_cfa(scene->attempt, &row, frame->module->bias,
                        register_log_take(scene->registers, site->index, &registers), cfa);
}

static bool frame_holds(const struct scene *scene, size_t index, uint64_t address, size_t size)
{
    const struct frame *frame = &scene->frames[index];
    const struct site site = {.scene = (struct scene *)scene, .index = index};
    uint64_t start = frame->sp - (index == 0 ? scene->attempt->arch->values->red_zone : 0), end;
    return frame->has_sp && frame->kind == FRAME_CALL && address >= start &&
           address - start < FRAME_SIZE_LIMIT && site_find_cfa(&site, &end) && address < end &&
           size <= end - address && end - start < FRAME_SIZE_LIMIT;
}

static bool is_in_frames(const struct site *site, uint64_t address, size_t size)
{
    const struct scene *scene = site->scene;
    for (size_t i = site->index; i < scene->count && i - site->index < SEARCHED_FRAMES; i++) {
        if (frame_holds(scene, i, address, size))
            return true;
    }
    return false;
}

bool scene_is_near_stack(const struct scene *scene, uint64_t address)
{
    if (scene->count == 0)
        return false;
    uint64_t low = scene->frames[0].sp, high = scene->frames[scene->count - 1].sp;
    return high - low < 64 * (uint64_t)FRAME_SIZE_LIMIT && address >= low &&
           address - low < high - low + ABOVE_LAST_FRAME;
}

bool scene_is_process_at(const struct scene *scene, uint64_t address)
{
    return scene->attempt->view->is_process &&
           (!scene->kernel_start || address < scene->kernel_start);
}

/* A kernel changes even what its file calls read-only. */
static bool read_constant(const struct scene *scene, uint64_t address, void *bytes, size_t size)
{
    struct attempt *attempt = scene->attempt;
    if (attempt->missed || !(scene_is_process_at(scene, address) || attempt->arch->device_ranges))
        return false;
    const struct module *module = attempt_module(attempt, address);
    const struct image *image = module ? scene->home_of(scene->context, module).image : NULL;
    return image && !image_info(image)->relocates_code &&
           contents_read_constant(module->contents,
                                  module_file_address(attempt->arch, module, address), bytes, size);
}

bool site_read(const struct site *site, uint64_t address, void *bytes, size_t size,
               struct lack *lack)
{
    const struct scene *scene = site->scene;
    struct attempt *attempt = scene->attempt;
    address = arch_wrap(attempt->arch, address);
    bool is_process = scene_is_process_at(scene, address);
    bool is_stack = !is_process && is_in_frames(site, address, size);
    if (!(is_process && address < NULL_PAGE) &&
        (attempt_read(attempt, address, bytes, size, is_stack ? MEMORY_STACK : MEMORY_POINTED) ||
         read_constant(scene, address, bytes, size)))
        return true;
    *lack = (struct lack){LACK_MEMORY, address};
    return false;
}

static bool read_thread_pointer(const struct scene *scene, const char *names, uint64_t *pointer)
{
    struct attempt *attempt = scene->attempt;
    const struct view *view = attempt->view;
    char name[BANK_NAMES_SIZE];
    struct span held;
    if (!view->is_process || scene->count == 0 || !word_list_next(names, name, sizeof name))
        return false;
    uint8_t slot = arch_slot_of_name(attempt->arch, name);
    if (slot != NO_SLOT)
        return register_log_get(attempt, scene->registers, 0, slot, pointer);
    enum presence presence = view->read_whole_register(view->context, names, &held);
    attempt->missed |= presence == MISSING;
    if (presence != PRESENT || held.size > sizeof *pointer)
        return false;
    *pointer = bytes_to_uint(held.bytes, held.size, attempt->arch->big_endian);
    return true;
}

/* Only the program's block has a place that the ABI fixes. A library's is the C library's secret.
 */
bool site_find_thread_local(const struct site *site, uint64_t offset, uint64_t *address)
{
    const struct scene *scene = site->scene;
    const struct arch *arch = scene->attempt->arch;
    const struct thread_block *block = &arch->values->thread_block;
    struct home home = scene->home_of(scene->context, site->module);
    const Elf64_Phdr *segment = NULL;
    for (size_t i = 0; home.is_program && i < home.image->file.segment_count; i++)
        segment =
            home.image->file.segments[i].p_type == PT_TLS ? &home.image->file.segments[i] : segment;
    uint64_t pointer, alignment = segment && segment->p_align ? segment->p_align : 1;
    if (!segment || offset >= segment->p_memsz || segment->p_vaddr % alignment ||
        !read_thread_pointer(scene, block->pointer, &pointer) || pointer < NULL_PAGE)
        return false;
    uint64_t distance = block->is_below ? segment->p_memsz : block->gap;
    distance += (alignment - distance % alignment) % alignment;
    *address =
        arch_wrap(arch, pointer + (block->is_below ? -distance : distance) - block->bias + offset);
    return true;
}

static struct scene_note *place_of_note(struct scene *scene, const uint64_t key[4])
{
    return &scene->notes[(key[0] + 7 * key[1] + 31 * key[2] + key[3]) % SCENE_NOTE_COUNT];
}

const struct scene_note *scene_recall(struct scene *scene, const uint64_t key[4])
{
    const struct scene_note *note = place_of_note(scene, key);
    return memcmp(note->key, key, sizeof note->key) == 0 ? note : NULL;
}

void scene_keep(struct scene *scene, struct scene_note note)
{
    if (!scene->attempt->missed)
        *place_of_note(scene, note.key) = note;
}
