/* How far a function has built its frame, or taken it down. */
#include "unwind/debuginfo/scene.h"

#include <dwarf.h>

enum { PROLOGUE_REACH = 4096 };

uint64_t site_end_of_prologue(const struct site *site)
{
    const struct scene *scene = site->scene;
    const struct scope *scope = site->scope;
    if (!scope || scope->address - scope->entry >= PROLOGUE_REACH)
        return 0;
    const uint64_t *body =
        catalog_body(scene->catalog, scene->home_of(scene->context, site->module).image,
                     scene->attempt->arch, scope->entry);
    return body && scope->address < *body
               ? arch_wrap(scene->attempt->arch, *body + site->module->bias)
               : 0;
}

#define UNKNOWN_MOVE INT32_MAX

/* What an instruction adds to SP. One that computes it lowers it, and one that copies it from
 * another register or from memory raises it. */
static int64_t move_of(const struct arch *arch, const struct instruction *instruction)
{
    int64_t sp = 0, scratch = UNKNOWN_MOVE;
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        int64_t from = effect->a == arch->sp       ? sp
                       : effect->a == SCRATCH_SLOT ? scratch
                                                   : UNKNOWN_MOVE;
        int64_t move = effect->kind == EFFECT_LOAD || from == UNKNOWN_MOVE ? UNKNOWN_MOVE
                       : effect->kind == EFFECT_ADD && effect->b == NO_SLOT
                           ? from + (int32_t)effect->constant
                           : -UNKNOWN_MOVE;
        if (effect->kind < EFFECT_STORE &&
            (effect->slot == arch->sp || effect->slot == SCRATCH_SLOT))
            *(effect->slot == arch->sp ? &sp : &scratch) = move;
    }
    return instruction->clobbers & SLOT_BIT(arch->sp) ? -UNKNOWN_MOVE : sp;
}

/* What a sweep has seen of SP. */
struct course {
    enum { BEFORE_PROLOGUE, IN_PROLOGUE, AFTER_PROLOGUE } phase;
    int64_t moved;     /* since the prologue, in the block at hand */
    bool has_passed;   /* the frame's instruction */
    bool is_unsettled; /* there */
};

/* Where calls push, so do arguments; but the prologue is then in one piece. */
static bool ends_prologue(const struct code *code, const struct instruction *instruction,
                          int64_t move)
{
    return move > 0 || instruction->flow != FLOW_NEXT ||
           (move == 0 && code->attempt->arch->link == NO_SLOT &&
            !(instruction_writes(instruction) & code->frame_pointers));
}

static void follow_sp(const struct code *code, const struct operation *operation,
                      struct course *course)
{
    const struct arch *arch = code->attempt->arch;
    const struct instruction *main = &operation->main;
    bool is_call = flow_is_call(main->flow), leaves = main->flow != FLOW_NEXT && !is_call;
    int64_t move = main->flow == FLOW_NEXT ? move_of(arch, main) : 0;
    if (course->phase == BEFORE_PROLOGUE && move < 0)
        course->phase = IN_PROLOGUE;
    if (course->phase == IN_PROLOGUE && ends_prologue(code, main, move))
        course->phase = AFTER_PROLOGUE;
    if (main->delay != DELAY_NONE && !leaves)
        move += move_of(arch, &operation->slot);
    if (course->phase == IN_PROLOGUE)
        course->is_unsettled |= course->has_passed && move < 0;
    else
        course->moved = leaves && !main->conditional ? 0 : course->moved + move;
}

/* A path that needs no frame may lie anywhere, but its SP is still that of the entry. */
static bool is_frameless(const struct site *site)
{
    const struct arch *arch = site->scene->attempt->arch;
    struct row entry;
    uint64_t cfa;
    arch_entry_row(arch, &entry);
    return site_find_cfa(site, &cfa) &&
           cfa - site->scene->frames[site->index].sp == (uint64_t)entry.cfa.offset;
}

static bool sweep_settles(const struct site *site)
{
    struct sweep sweep;
    struct course course = {0};
    if (!sweep_begin(&sweep, site->scene, site->index))
        return false;
    while (!course.has_passed || course.phase != AFTER_PROLOGUE) {
        if (sweep.next == sweep.frame->pc) {
            course.has_passed = true;
            course.is_unsettled = course.moved != 0;
        }
        if (!sweep_next(&sweep))
            break;
        follow_sp(&sweep.code, &sweep.operation, &course);
    }
    return course.has_passed && !course.is_unsettled &&
           (course.phase == BEFORE_PROLOGUE || !is_frameless(site));
}

static bool sp_is_settled(const struct site *site)
{
    struct scene *scene = site->scene;
    const struct frame *frame = &scene->frames[site->index];
    if (!frame->exact && scene->attempt->arch->link != NO_SLOT)
        return true;
    struct scene_note note = {.key = {NOTE_SP, frame->pc, frame->exact ? site->index + 1 : 0}};
    const struct scene_note *known = scene_recall(scene, note.key);
    note.holds = known ? known->holds : sweep_settles(site);
    scene_keep(scene, note);
    return note.holds;
}

/* A frame pointer that has not been set, or has been restored, is that of the frame before. */
bool site_is_settled(const struct site *site, uint8_t slot)
{
    const struct scene *scene = site->scene;
    struct attempt *attempt = scene->attempt;
    const struct frame *frame = &scene->frames[site->index];
    if (slot == attempt->arch->sp)
        return sp_is_settled(site);
    size_t before = site->index + 1;
    if (before < scene->count && frame[1].kind != FRAME_CALL && frame[1].sp == frame->sp &&
        frame[1].pc == frame->pc)
        before++;
    uint64_t own, earlier;
    return !frame->exact || before >= scene->count ||
           !register_log_get(attempt, scene->registers, site->index, slot, &own) ||
           !register_log_get(attempt, scene->registers, before, slot, &earlier) || own != earlier;
}

bool site_keeps_stack_at(const struct site *site, uint64_t address)
{
    const struct scene *scene = site->scene;
    const struct frame *frame = &scene->frames[site->index];
    bool has_red_zone = frame->exact && (scene_is_process_at(scene, frame->sp) || site->index == 0);
    uint64_t depth = frame->sp - address;
    return !frame->has_sp || depth > FRAME_SIZE_LIMIT ||
           depth <= (has_red_zone ? scene->attempt->arch->values->red_zone : 0U);
}

static bool is_at_entry(const struct site *site)
{
    struct attempt *attempt = site->scene->attempt;
    const struct frame *frame = &site->scene->frames[site->index];
    const struct symbol *symbol = attempt_symbol(attempt, frame->module, frame->pc);
    uint64_t offset =
        module_file_address(attempt->arch, frame->module, frame->pc) - site->scope->entry;
    return frame->exact && (offset == 0 || (symbol && offset == symbol->local_entry));
}

static bool fits_general_register(const struct arch *arch, const struct type *type)
{
    return type->size <= arch->word_size &&
           (type->kind == TYPE_INTEGER || type->kind == TYPE_BOOLEAN ||
            type->kind == TYPE_CHARACTER || type->kind == TYPE_ENUM || type->kind == TYPE_POINTER ||
            type->kind == TYPE_REFERENCE);
}

bool site_pushes_arguments(const struct site *site)
{
    const struct arch *arch = site->scene->attempt->arch;
    const struct instruction *first = NULL;
    struct sweep sweep;
    if (!arch->values->pushes_arguments || site->has_left ||
        !sweep_begin(&sweep, site->scene, site->index))
        return false;
    while (!first && sweep_next(&sweep))
        first = move_of(arch, &sweep.operation.main) < 0 ? &sweep.operation.main : NULL;
    for (size_t i = 0; first && i < first->effect_count; i++) {
        if (first->effects[i].kind == EFFECT_STORE &&
            (arch->preserved | slot_bit_if_any(arch->link)) &
                slot_bit_if_any(first->effects[i].slot))
            return false;
    }
    return first &&
           -move_of(arch, first) <= arch->values->arguments.general_count * arch->word_size;
}

/* Its first argument would come in a register, and yet has its home in the caller's frame. */
bool site_has_foreign_abi(const struct site *site)
{
    const struct arch *arch = site->scene->attempt->arch;
    const struct variables *own = &site->scope->levels[site->scope->depth - 1];
    if (own->count == 0 || !fits_general_register(arch, own->items->type) ||
        arch->values->arguments.general_count == 0 || arch->values->arguments.have_homes_in_caller)
        return false;
    const struct recipe *first = &own->items->location;
    struct cursor code = cursor_over(first->code, first->size, false);
    return !first->is_of_llvm && cursor_u8(&code) == DW_OP_fbreg && cursor_sleb(&code) >= 0;
}

/* ABIs differ on all else, so nothing is known from the first such argument on. */
bool site_find_argument(const struct site *site, const struct variable *argument, uint64_t *column)
{
    const struct arch *arch = site->scene->attempt->arch;
    const struct argument_registers *abi = &arch->values->arguments;
    const struct variables *own = &site->scope->levels[site->scope->depth - 1];
    bool has_floats =
        (site->module->contents->flags & abi->hard_float_flags) == abi->hard_float_flags;
    if (!site->scope->follows_abi || site_has_foreign_abi(site) || !is_at_entry(site))
        return false;
    for (size_t i = 0, general = 0, floats = 0; i < own->count && own->items[i].is_argument; i++) {
        const struct type *type = own->items[i].type;
        if (type->kind == TYPE_FLOAT && (type->size == 4 || type->size == 8) && has_floats &&
            floats < abi->float_count) {
            *column = abi->floats[floats++];
            general += abi->floats_skip_general;
        } else if (fits_general_register(arch, type) && general < abi->general_count) {
            *column = abi->general[general++];
        } else {
            return false;
        }
        if (&own->items[i] == argument)
            return true;
    }
    return false;
}
