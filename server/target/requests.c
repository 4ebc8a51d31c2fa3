/* Holding a target still, and the run control that only a live one has. */
#include "server/target/internal.h"

bool target_hold(struct target *target, struct error *error)
{
    if (target->stub)
        return stub_hold(target->stub, error);
    return task_lock(&target->source->lock) || error_cancelled(error);
}

void target_let_go(struct target *target)
{
    if (target->stub)
        stub_let_go(target->stub);
    else
        task_unlock(&target->source->lock);
}

bool target_check_live(const struct target *target, struct error *error)
{
    return target->stub ||
           error_set(error, ERROR_UNSUPPORTED,
                     "%s is a file, so it cannot run; ask only for what it holds", target->name);
}

bool target_check_unshared(const struct target *target, struct error *error)
{
    return !target->stub || stub_check_unshared(target->stub, error);
}

void target_expect_stacks(struct target *target)
{
    const struct files *files = &target->modules.files;
    if (files->given_count > 0)
        image_prepare_meanwhile(files->given[0].image);
}

bool target_resume(struct target *target, const struct resume_options *options, struct stop *stop,
                   struct error *error)
{
    return target_check_live(target, error) && stub_resume(target->stub, options, stop, error);
}

bool target_interrupt(struct target *target, struct stop *stop, struct error *error)
{
    return target_check_live(target, error) && stub_interrupt(target->stub, stop, error);
}

bool target_step(struct target *target, const struct step_options *options, struct stop *stop,
                 struct error *error)
{
    return target_check_live(target, error) && stub_step(target->stub, options, stop, error);
}

void targets_hurry(void)
{
    stubs_hurry();
}
