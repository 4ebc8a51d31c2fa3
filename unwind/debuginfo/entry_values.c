/* What a function was given, as its caller can still tell. */
#include "unwind/debuginfo/location.h"

enum { DEPTH_LIMIT = 32, BUDGET = 256 };

static struct image *image_of(const struct scene *scene, const struct module *module)
{
    return module ? scene->home_of(scene->context, module).image : NULL;
}

static bool leads_to(const struct site *caller, const struct recipe *target,
                     const struct site *callee)
{
    const struct arch *arch = caller->scene->attempt->arch;
    struct operand pointer = {.type = {OPERAND_GENERIC, arch->word_size}};
    return recipe_compute_as(caller, target, &pointer) &&
           arch_code_address(arch, pointer.bits).address ==
               arch_code_address(arch, callee->scope->entry + callee->module->bias).address;
}

/* The way from a frame's caller to its own function. */
static const struct way *find_way(const struct site *callee, struct site *caller)
{
    struct scene *scene = callee->scene;
    size_t index;
    if (!callee->scope || !site_find_caller(callee, &index))
        return NULL;
    const struct frame *frame = &scene->frames[index];
    if (frame->kind != FRAME_CALL || frame->exact || !(*caller = site_of_frame(scene, index)).scope)
        return NULL;
    const struct way *way =
        catalog_way(scene->catalog, image_of(scene, frame->module),
                    module_file_address(scene->attempt->arch, frame->module, frame->pc),
                    image_of(scene, callee->module), callee->scope->entry);
    return way && (!way->target.size || leads_to(caller, &way->target, callee)) ? way : NULL;
}

/* The function that made one of a way's jumps. */
static struct site site_of_jump(const struct site *caller, const struct site *callee,
                                const struct passing *jump)
{
    struct site site = *caller;
    site.has_left = true;
    if (jump->image != image_of(site.scene, caller->module))
        site.module = callee->module;
    site.scope = catalog_scope(site.scene->catalog, jump->image, jump->address, NULL, 0);
    return site;
}

/* The call or the jump that entered the site's function, and who made it. No function is on a way
 * twice. */
static const struct passing *find_passing(const struct site *site, struct site *passer)
{
    if (!site->scope || site->index >= site->scene->count || (site->has_left && site->index == 0))
        return NULL;
    struct site callee = site->has_left ? site_of_frame(site->scene, site->index - 1) : *site,
                caller;
    const struct way *way = find_way(&callee, &caller);
    if (!way)
        return NULL;
    *passer = caller;
    for (size_t i = 1; i < way->count; i++) {
        struct site jumper = site_of_jump(&caller, &callee, &way->calls[i]);
        if (site->has_left && jumper.scope && jumper.module == site->module &&
            jumper.scope->entry == site->scope->entry)
            return &way->calls[i - 1];
        *passer = jumper;
    }
    return site->has_left ? NULL : &way->calls[way->count - 1];
}

static bool work_out(const struct site *site, bool is_in_register, uint64_t key,
                     struct operand *answer)
{
    struct site passer;
    const struct passing *passing = find_passing(site, &passer);
    for (size_t i = 0; passing && i < passing->count; i++) {
        const struct passed_value *passed = &passing->values[i];
        if (passed->is_in_register == is_in_register && passed->key == key)
            return recipe_compute_as(&passer, &passed->value, answer);
    }
    return false;
}

bool site_find_entry_value(const struct site *site, bool is_in_register, uint64_t key,
                           struct operand *answer)
{
    struct scene *scene = site->scene;
    uint64_t kind = is_in_register ? NOTE_ENTRY_REGISTER : NOTE_ENTRY_PARAMETER;
    struct scene_note note = {
        .key = {kind | (uint64_t)answer->type.kind << 8 | (uint64_t)answer->type.size << 16,
                site->index, key, site->has_left ? (uintptr_t)site->scope : 0}};
    const struct scene_note *known = scene_recall(scene, note.key);
    if (known) {
        answer->bits = known->bits;
        return known->holds;
    }
    if (scene->depth == 0)
        scene->budget = BUDGET;
    if (scene->depth == DEPTH_LIMIT || scene->budget == 0)
        return false;
    scene->budget--;
    scene->depth++;
    note.holds = work_out(site, is_in_register, key, answer);
    note.bits = answer->bits;
    scene->depth--;
    scene_keep(scene, note);
    return note.holds;
}
