#include "server/target/plans/goal.h"

#include "server/loop/pool.h"
#include "server/target/internal.h"
#include "server/target/plans/search.h"
#include "unwind/attempt.h"

#include <stdlib.h>
#include <string.h>

struct point point_at(const struct arch *arch, const struct module *module, struct code_address at)
{
    struct span held = {0};
    if (module)
        held = contents_bytes_at(module->contents, module_file_address(arch, module, at.address));
    uint8_t isa = arch_isa_in_file(arch, at.isa, module ? module->contents->flags : 0);
    return (struct point){at.address,
                          arch_breakpoint_kind(arch, isa, held.size >= 2 ? held.bytes : NULL)};
}

/* The parts lie in a second copy, behind the text. */
bool goal_init(struct goal *goal, const char *text, bool skips_prologue, struct error *error)
{
    size_t size = strlen(text) + 1;
    *goal = (struct goal){.text = malloc(2 * size), .skips_prologue = skips_prologue};
    if (!goal->text)
        return error_no_memory(error);
    memcpy(goal->text, text, size);
    goal->parts = place_parse(memcpy(goal->text + size, text, size));
    return true;
}

static struct finding *finding_at(const struct goal *goal, size_t index)
{
    return (struct finding *)goal->findings.items + index;
}

static void drop_finding(struct goal *goal, size_t index)
{
    struct finding *finding = finding_at(goal, index);
    goal->has_choice = false; /* it may have been in this one */
    image_release(finding->image);
    free(finding->sites.items);
    free(finding->namesake);
    *finding = *finding_at(goal, --goal->findings.count);
}

void goal_free(struct goal *goal)
{
    while (goal->findings.count)
        drop_finding(goal, 0);
    free(goal->findings.items);
    free(goal->sites.items);
    free(goal->resolvers.items);
    free(goal->text);
    *goal = (struct goal){0};
}

const struct site *goal_site_at(const struct goal *goal, uint64_t address)
{
    const struct site *sites = goal->sites.items;
    for (size_t i = 0; i < goal->sites.count; i++) {
        if (sites[i].point.address == address)
            return &sites[i];
    }
    return NULL;
}

bool goal_insert(struct target *target, const struct goal *goal, enum plan_role role,
                 enum urgency urgency, struct error *error)
{
    const struct site *sites = goal->sites.items;
    for (size_t i = 0; i < goal->sites.count; i++) {
        if (!breakpoints_add(target->stub, role, sites[i].point, urgency, error))
            return false;
    }
    return true;
}

struct finding *goal_finding(const struct goal *goal, const struct image *image)
{
    for (size_t i = 0; i < goal->findings.count; i++) {
        if (finding_at(goal, i)->image == image)
            return finding_at(goal, i);
    }
    return NULL;
}

struct place_search goal_search(struct target *target, struct goal *goal, struct image *image)
{
    struct place_search search = {.parts = &goal->parts,
                                  .skips_prologue = goal->skips_prologue,
                                  .arch = target->source->arch,
                                  .source_map = target->modules.files.source_map,
                                  .finding = goal_finding(goal, image)};
    if (search.finding ||
        !array_push(&goal->findings, &(struct finding){.image = image}, sizeof(struct finding)))
        return search;
    image_retain(image);
    search.finding = finding_at(goal, goal->findings.count - 1);
    pool_run(place_search_run, &search);
    if (!search.is_done) {
        drop_finding(goal, goal->findings.count - 1);
        search.finding = NULL;
    }
    return search;
}

static struct point point_in(const struct arch *arch, const struct target_module *module,
                             struct code_address in_file)
{
    in_file.address = arch_wrap(arch, in_file.address + module->place.bias);
    return point_at(arch, &module->place, in_file);
}

static bool check_count(const struct goal *goal, const struct finding *finding, struct error *error)
{
    if (finding->has_too_many_functions)
        return error_set(error, ERROR_LIMIT, "more than %d functions have that name; be exact",
                         OVERLOAD_LIMIT);
    return finding->sites.count <= SITE_LIMIT ||
           error_set(error, ERROR_LIMIT,
                     "%s was inlined in more than %d places; choose a line of one of its callers",
                     goal->text, SITE_LIMIT);
}

/* Of the lines that the modules have landed on, the nearest counts. */
static bool add_module(struct target *target, struct goal *goal, const struct target_module *module,
                       struct error *error)
{
    const struct arch *arch = target->source->arch;
    if (!module || !module->image)
        return true;
    const struct finding *finding = goal_search(target, goal, module->image).finding;
    if (!finding)
        return error_no_memory(error);
    for (const struct symbol *each = finding->resolvers;
         each < finding->resolvers + finding->resolver_count; each++) {
        struct point point = point_in(
            arch, module, (struct code_address){each->address + each->local_entry, each->isa});
        if (!array_push(&goal->resolvers, &point, sizeof point))
            return error_no_memory(error);
    }
    bool is_line = !goal->parts.function;
    if (!finding->sites.count || (is_line && goal->sites.count && finding->line > goal->line))
        return true;
    if (!goal->sites.count || (is_line && finding->line < goal->line)) {
        goal->sites.count = 0;
        goal->line = finding->line;
    }
    const struct file_site *found = finding->sites.items;
    for (size_t i = 0; i < finding->sites.count; i++) {
        struct site site = {point_in(arch, module, found[i].at), found[i].view};
        if (!array_push(&goal->sites, &site, sizeof site))
            return error_no_memory(error);
    }
    return check_count(goal, finding, error);
}

static bool locate_address(struct target *target, struct goal *goal, struct error *error)
{
    const struct arch *arch = target->source->arch;
    struct code_address code = arch_code_address(arch, goal->parts.address);
    const struct module *module = NULL;
    if (!modules_resolve(&target->modules, target->source, code.address, error))
        return false;
    if (modules_peek(&target->modules, code.address, &module) == PRESENT && arch->isa_mask) {
        /* Users copy addresses from our frames, which do not tell the instruction set. */
        const struct symbol *symbol;
        if (!module_symbol_at(module, arch, code.address, &symbol, error))
            return false;
        code.isa = symbol ? symbol->isa : code.isa | (code.address % 4 != 0);
    }
    struct site site = {.point = point_at(arch, module, code)};
    return array_push(&goal->sites, &site, sizeof site) || error_no_memory(error);
}

/* A library that is loaded again and again must not pile them up. */
static void forget_unloaded(const struct module_list *list, struct goal *goal)
{
    for (size_t i = goal->findings.count; i-- > 0;) {
        bool is_loaded = false;
        for (size_t j = 0; j < list->count && !is_loaded; j++)
            is_loaded = list->modules[j]->image == finding_at(goal, i)->image;
        if (!is_loaded)
            drop_finding(goal, i);
    }
}

static bool check_spelling(const struct goal *goal, struct error *error)
{
    return !goal->parts.flaw ||
           error_set(error, ERROR_INVALID_PARAMS, "'%.200s' %s", goal->text, goal->parts.flaw);
}

bool goal_locate_in(struct target *target, struct goal *goal, const struct target_module *module,
                    struct error *error)
{
    forget_unloaded(&target->modules, goal);
    goal->sites.count = goal->resolvers.count = goal->line = 0;
    goal->is_complete = goal->is_stand_in = false;
    if (!check_spelling(goal, error))
        return false;
    if (goal->parts.file || goal->parts.function)
        return add_module(target, goal, module, error);
    goal->is_complete = true;
    return locate_address(target, goal, error);
}

/* A header's lines may be in any module, and a machine's images often share their sources. */
static bool is_program_enough(struct target *target, struct goal *goal)
{
    const struct target_module *program = target->modules.program;
    if (goal->parts.function || !target->source->traits.is_process || !program || !program->image)
        return goal->parts.function && goal_exists(goal);
    const struct finding *finding = goal_search(target, goal, program->image).finding;
    return finding && finding->has_file && !finding->is_included;
}

bool goal_locate(struct target *target, struct goal *goal, struct error *error)
{
    struct module_list *list = &target->modules;
    if (!goal_locate_in(target, goal, list->program, error))
        return false;
    if ((goal->is_complete = goal->is_complete || is_program_enough(target, goal)))
        return true;
    const struct target_module *searched =
        list->program && list->program->image ? list->program : NULL;
    if (!modules_open_all(list, target->source, error))
        return false;
    for (size_t i = 0; i < list->count; i++) {
        const struct target_module *module = list->modules[i];
        if (module != searched && module != list->interpreter &&
            (!module->has_no_file || goal_finding(goal, module->image)) &&
            !add_module(target, goal, module, error))
            return false;
    }
    /* What the program imports is yet to come. */
    const struct finding *own = searched ? goal_finding(goal, searched->image) : NULL;
    goal->is_stand_in = !goal_exists(goal) && !(own && own->is_imported && !list->started);
    return !goal->is_stand_in || add_module(target, goal, list->interpreter, error);
}

static bool are_all_there_is(const struct files *files)
{
    for (size_t i = 0; i < files->given_count; i++) {
        const struct image_info *info = image_info(files->given[i].image);
        if (info->overlay_count || (i == 0 && (info->movable || info->dynamic_size)))
            return false;
    }
    return files->given_count > 0 && !image_info(files->given[0].image)->is_debug_only;
}

bool goal_check_in_files(struct target *target, const char *text, struct error *error)
{
    const struct files *files = &target->modules.files;
    struct goal goal;
    bool is_sound = goal_init(&goal, text, false, error) && check_spelling(&goal, error);
    bool may_be_there = !(goal.parts.file || goal.parts.function) || !are_all_there_is(files);
    for (size_t i = 0; is_sound && !may_be_there && i < files->given_count; i++) {
        const struct finding *finding = goal_search(target, &goal, files->given[i].image).finding;
        is_sound = finding || error_no_memory(error);
        may_be_there = finding && (finding->sites.count > 0 || finding->resolver_count > 0);
    }
    is_sound = is_sound && (may_be_there || goal_explain(&goal, error));
    goal_free(&goal);
    return is_sound;
}

bool goal_explain(const struct goal *goal, struct error *error)
{
    const struct place_parts *parts = &goal->parts;
    const char *namesake = NULL;
    for (size_t i = 0; i < goal->findings.count; i++) {
        if (finding_at(goal, i)->has_file)
            return error_set(error, ERROR_NO_SYMBOL,
                             "%s has no code at line %u or after it; check the line, and that the "
                             "program was built from this source",
                             parts->file, parts->line);
        namesake = namesake ? namesake : finding_at(goal, i)->namesake;
    }
    if (namesake)
        return error_set(error, ERROR_NO_SYMBOL,
                         "the program was built from %s, and not from %s; give just the file's "
                         "name, or map the folders (--source-map, sourceMap)",
                         namesake, parts->file);
    if (!parts->function)
        return error_set(error, ERROR_NO_SYMBOL,
                         "no source file is named %s; check the name, and that it was compiled "
                         "with -g into a file that was given or lies in --sysroot",
                         parts->file);
    if (goal->resolvers.count)
        return error_set(error, ERROR_NO_SYMBOL,
                         "%s is an indirect function, whose code is chosen as the program runs",
                         parts->function);
    return error_set(error, ERROR_NO_SYMBOL,
                     "no function is named %s%s%s%s; check the name, and that its file has symbols "
                     "and was given or lies in --sysroot",
                     parts->function, parts->file ? " in " : "", parts->file ? parts->file : "",
                     parts->address ? " and reaches that offset" : "");
}
