/* What a target does for its stub. */
#include "server/loop/pool.h"
#include "server/target/internal.h"
#include "server/target/plans/step.h"

static void retain(void *target)
{
    target_retain(target);
}

static void release(void *target)
{
    target_release(target);
}

static void hear(void *context, enum news news)
{
    struct target *target = context;
    if (news == NEWS_OF_STATE) {
        targets_announce(target);
        return;
    }
    walks_clear(&target->walks);
    if (news == NEWS_OF_RUN)
        modules_forget_stop(&target->modules);
    else if (news == NEWS_OF_WRITE)
        modules_doubt(&target->modules);
    else
        modules_forget_program(&target->modules);
}

static uint32_t flags_at(void *context, uint64_t address)
{
    const struct target *target = context;
    const struct module *module;
    bool has_file = modules_peek(&target->modules, address, &module) == PRESENT;
    return has_file ? module->contents->flags : 0;
}

struct symbol_search {
    const struct files *files;
    const char *name;
    uint64_t address;
    bool found;
};

static void search_files(void *argument)
{
    struct symbol_search *search = argument;
    for (size_t i = 0; i < search->files->given_count && !search->found; i++) {
        const struct given_file *file = &search->files->given[i];
        search->found = image_find_symbol(file->image, search->name, &search->address);
        search->address += file->bias;
        if (image_info(file->image)->word_size == 4)
            search->address = (uint32_t)search->address;
    }
}

static bool find_symbol(void *context, const char *name, uint64_t *address)
{
    const struct target *target = context;
    struct symbol_search search = {.files = &target->modules.files, .name = name};
    pool_run(search_files, &search);
    *address = search.address;
    return search.found;
}

static bool plan_run(void *target, const struct resume_options *options, struct error *error)
{
    return places_plan(target, options, error) && faults_plan(target, options->faults, error);
}

static bool plan_line_step(void *target, int64_t thread, enum step_by by, struct decision *decision,
                           struct error *error)
{
    return plan_run(target, &(struct resume_options){0}, error) &&
           step_plan(target, thread, by, decision, error);
}

const struct stub_owner target_as_owner = {
    .retain = retain,
    .release = release,
    .hear = hear,
    .flags_at = flags_at,
    .find_symbol = find_symbol,
    .plan_run = plan_run,
    .plan_step = plan_line_step,
};
