/* What a function's instructions say against the locations of its variables. */
#include "unwind/analysis/straight.h"
#include "unwind/debuginfo/scene.h"

enum {
    SWEEP_LIMIT = 1 << 16,
    LONGEST_IDIOM = 16, /* bytes */
    LOOK_BACK = 4096,
    HOME_BYTES = 64, /* of an argument, that are followed */
};

bool sweep_begin(struct sweep *sweep, const struct scene *scene, size_t index)
{
    sweep->frame = &scene->frames[index];
    sweep->code = code_around(scene->attempt, sweep->frame);
    sweep->budget = SWEEP_LIMIT;
    sweep->operation.main.next_state = 0;
    const struct symbol *symbol =
        code_symbol(&sweep->code, frame_lookup_address(sweep->frame), &sweep->next);
    sweep->end = symbol ? sweep->next + symbol->size : 0;
    return symbol != NULL;
}

bool sweep_next(struct sweep *sweep)
{
    if (sweep->next >= sweep->end || sweep->budget == 0)
        return false;
    sweep->budget--;
    sweep->at = sweep->next;
    code_decode(&sweep->code, (struct code_address){sweep->at, sweep->frame->isa},
                sweep->operation.main.next_state, &sweep->operation);
    sweep->next += sweep->operation.size;
    return true;
}

static uint64_t own_writes(const struct operation *operation)
{
    return instruction_writes(&operation->main) |
           (operation->main.delay == DELAY_NONE ? 0 : instruction_writes(&operation->slot));
}

static bool writes(const struct sweep *sweep, uint8_t slot)
{
    return own_writes(&sweep->operation) & SLOT_BIT(slot) ||
           flow_is_call(sweep->operation.main.flow);
}

uint64_t scene_written_by(struct scene *scene, size_t index)
{
    struct sweep sweep;
    if (!sweep_begin(&sweep, scene, index))
        return UINT64_MAX;
    struct scene_note note = {.key = {NOTE_WRITES, sweep.next}};
    const struct scene_note *known = scene_recall(scene, note.key);
    if (known)
        return known->bits;
    while (sweep_next(&sweep))
        note.bits |= own_writes(&sweep.operation);
    note.bits |= sweep.budget ? 0 : UINT64_MAX;
    scene_keep(scene, note);
    return note.bits;
}

/* Also by a later instruction, from which a jump leads back. */
bool site_may_have_written(const struct site *site, uint8_t slot)
{
    struct sweep sweep;
    bool has_written = false;
    if (!sweep_begin(&sweep, site->scene, site->index))
        return true;
    while (sweep_next(&sweep)) {
        const struct instruction *main = &sweep.operation.main;
        uint64_t pc = sweep.frame->pc;
        has_written |= writes(&sweep, slot);
        if (has_written &&
            (sweep.at < pc || (main->flow == FLOW_JUMP && main->target <= pc &&
                               main->target >= site->scope->entry + site->module->bias)))
            return true;
    }
    return sweep.budget == 0;
}

bool site_may_yet_write(const struct site *site, uint8_t slot)
{
    struct sweep sweep;
    if (!sweep_begin(&sweep, site->scene, site->index))
        return true;
    uint64_t start = sweep.next, lowest = sweep.next = sweep.frame->pc;
    while (sweep_next(&sweep)) {
        const struct instruction *main = &sweep.operation.main;
        if (own_writes(&sweep.operation) & SLOT_BIT(slot))
            return true;
        if (main->flow == FLOW_JUMP && main->target >= start && main->target < lowest)
            sweep.next = lowest = main->target;
    }
    return sweep.budget == 0;
}

/* What the instructions of a recipe's range have written, from `earliest` up to the frame's. */
static uint64_t written_in_range(const struct site *site, const struct recipe *recipe,
                                 uint64_t earliest)
{
    uint64_t alignment = site->scene->attempt->arch->decoder->alignment, written = 0;
    struct sweep sweep;
    if (!sweep_begin(&sweep, site->scene, site->index))
        return 0;
    uint64_t start = recipe->start + site->module->bias, pc = sweep.frame->pc;
    start = pc - start > LOOK_BACK && pc > start ? pc - LOOK_BACK : start;
    sweep.next = start + -start % alignment;
    while (sweep_next(&sweep) && sweep.at < pc)
        written |= sweep.at - site->module->bias >= earliest ? own_writes(&sweep.operation) : 0;
    return written;
}

/* Only where calls do not push are there many such idioms. */
bool site_has_written_early(const struct site *site, const struct recipe *recipe, uint8_t slot)
{
    const struct arch *arch = site->scene->attempt->arch;
    return recipe->end >= LONGEST_IDIOM && site->scope && arch->link != NO_SLOT &&
           slot != arch->sp && recipe->end - site->scope->address < LONGEST_IDIOM &&
           written_in_range(site, recipe, recipe->end - LONGEST_IDIOM) & SLOT_BIT(slot);
}

bool site_has_split_pair(const struct site *site, const struct recipe *recipe, uint8_t first,
                         uint8_t second)
{
    uint64_t pair = slot_bit_if_any(first) | slot_bit_if_any(second);
    return recipe->end && !recipe->is_of_llvm && !site->has_left && second != NO_SLOT &&
           first != second && (written_in_range(site, recipe, 0) & pair) == SLOT_BIT(second);
}

/* The walk's own tables know nothing of such routines, so it has gone by the code. */
bool site_waits_for_routine(const struct site *site)
{
    struct scene *scene = site->scene;
    const struct frame *frame = &scene->frames[site->index];
    if (site->index == 0 || (frame->method != METHOD_ANALYSIS && !frame[-1].exact))
        return false;
    struct scene_note note = {.key = {NOTE_ROUTINE, frame->pc}};
    const struct scene_note *known = scene_recall(scene, note.key);
    struct code code = code_around(scene->attempt, frame);
    struct operation call;
    note.holds =
        known ? known->holds
              : !code_call_before(&code, (struct code_address){frame->pc, frame->isa}, &call) ||
                    (call.main.flow == FLOW_CALL &&
                     straight_classify(&code, &call.main) >= PIECE_BUILDING);
    scene_keep(scene, note);
    return note.holds;
}

/* The registers that hold addresses in the frame, from the function's entry on. */
struct frame_addresses {
    uint64_t known;
    uint64_t values[SLOT_LIMIT];
};

/* Gives a bit for each byte of the home that the instruction stores. */
static uint64_t follow_stores(const struct instruction *instruction,
                              struct frame_addresses *addresses, uint64_t home, uint64_t size)
{
    uint64_t stored = 0;
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        uint8_t base = effect->b == NO_SLOT   ? effect->a
                       : effect->a == NO_SLOT ? effect->b
                                              : NO_SLOT;
        bool is_known = addresses->known & slot_bit_if_any(base);
        uint64_t address = is_known ? addresses->values[base] + (uint64_t)effect->constant : 0;
        for (unsigned j = 0; effect->kind == EFFECT_STORE && is_known && j < effect->size; j++)
            stored |= (uint32_t)(address + j - home) < size
                          ? UINT64_C(1) << (address + j - home) % 64
                          : 0;
        if (effect->kind >= EFFECT_STORE)
            continue;
        addresses->known &= ~SLOT_BIT(effect->slot);
        addresses->known |= is_known && effect->kind == EFFECT_ADD ? SLOT_BIT(effect->slot) : 0;
        addresses->values[effect->slot] = address;
    }
    addresses->known &= ~instruction->clobbers;
    return stored;
}

enum home_state site_state_of_home(const struct site *site, uint64_t address, uint64_t size,
                                   uint64_t body)
{
    const struct arch *arch = site->scene->attempt->arch;
    struct frame_addresses addresses = {.known = SLOT_BIT(arch->sp)};
    struct sweep sweep;
    struct row entry;
    uint64_t cfa, before = 0, ahead = 0, in_prologue = 0;
    uint64_t followed = size < HOME_BYTES ? size : HOME_BYTES;
    if (size == 0 || !site->scene->frames[site->index].exact || !site_find_cfa(site, &cfa) ||
        !sweep_begin(&sweep, site->scene, site->index))
        return HOME_UNKNOWN;
    arch_entry_row(arch, &entry);
    addresses.values[arch->sp] = cfa - (uint64_t)entry.cfa.offset;
    while (sweep_next(&sweep) && sweep.operation.main.flow == FLOW_NEXT) {
        uint64_t stored = follow_stores(&sweep.operation.main, &addresses, address, followed);
        *(sweep.at < sweep.frame->pc ? &before : &ahead) |= stored;
        in_prologue |= sweep.at >= sweep.frame->pc && sweep.at < body ? stored : 0;
    }
    if (ahead & ~before || in_prologue)
        return HOME_EMPTY;
    return size <= HOME_BYTES && before == UINT64_MAX >> (HOME_BYTES - size) && sweep.at >= body
               ? HOME_FILLED
               : HOME_UNKNOWN;
}
