/* Taking stacks again and again. Each kind of target has its own way, in samplers/. */
#include "server/base/warnings.h"
#include "server/target/samplers/sampler.h"

#include <stdlib.h>

static const struct sampler_kind *kind_for(const struct target *target)
{
    if (target->running)
        return &held_emulator_sampler;
    if (stub_emulator(target->stub))
        return &stub_emulator_sampler;
    return target->source->traits.is_process ? &process_sampler : &machine_sampler;
}

struct sampler *sampler_new(struct target *target, const struct sampler_options *options,
                            struct error *error)
{
    if (!target->running && !target_check_live(target, error))
        return NULL;
    if (!target_can_be_interrupted(target)) {
        error_set(error, ERROR_CANNOT_INTERRUPT,
                  "%s cannot be interrupted through its stub; start the program with "
                  "'farstack run --profile FILE'",
                  stub_kind(target->stub));
        return NULL;
    }
    const struct sampler_kind *kind = kind_for(target);
    struct sampler *sampler = calloc(1, kind->size);
    if (!sampler ||
        (target->modules.files.source_map &&
         !(sampler->setting.source_map = json_deep_copy(target->modules.files.source_map)))) {
        free(sampler);
        error_no_memory(error);
        return NULL;
    }
    sampler->target = target;
    sampler->kind = kind;
    sampler->options = *options;
    sampler->setting.arch = target->source->arch;
    if (kind->begin)
        kind->begin(sampler);
    return sampler;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->kind->end)
        sampler->kind->end(sampler);
    warnings_clear(&sampler->setting.warnings);
    json_decref(sampler->setting.source_map);
    free(sampler->roster);
    free(sampler);
}

const struct stacks *sampler_setting(struct sampler *sampler)
{
    const struct module_list *list = &sampler->target->modules;
    warnings_append(&sampler->setting.warnings, &sampler->target->source->lasting_warnings);
    for (size_t i = 0; i < list->count; i++) {
        if (list->modules[i]->open)
            warnings_append(&sampler->setting.warnings, &list->modules[i]->warnings);
    }
    return &sampler->setting;
}

void sampler_note_halt(struct sampler *sampler, double start, struct sample *sample)
{
    sample->halted_seconds = task_now() - start;
    if (sampler->taken > 0)
        pace_note(&sampler->target->pace, sample->halted_seconds);
}

bool sampler_take(struct sampler *sampler, struct sample *sample, struct error *error)
{
    sampler->taken = 0;
    *sample = (struct sample){0};
    bool done = sampler->kind->take(sampler, sample, error);
    sample->stacks = sampler->taken;
    return done;
}

double sampler_usual_cost(const struct sampler *sampler)
{
    return sampler->kind->cost(&sampler->target->pace);
}
