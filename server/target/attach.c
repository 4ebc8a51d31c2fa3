/* Attaching to a target, and detaching. */
#include "server/base/json.h"
#include "server/base/log.h"
#include "server/base/path.h"
#include "server/base/warnings.h"
#include "server/os/systems.h"
#include "server/source/core.h"
#include "server/source/snapshot.h"
#include "server/target/internal.h"

#include <unistd.h>

static bool open_file(struct target *target, const struct attach_options *options,
                      struct error *error)
{
    struct core *core = core_open(target->endpoint.place, error);
    target->source = core ? &core->source : NULL;
    if (core && core->own_note_count > 0)
        target->source = snapshot_open(core, error);
    return target->source &&
           ((!options->share && !options->monitor_count) || target_check_live(target, error));
}

static bool make_source(struct target *target, const struct attach_options *options,
                        struct error *error)
{
    if (endpoint_is_file(&target->endpoint))
        return open_file(target, options, error);
    target->stub = stub_new(target->name, &target->endpoint, &target_as_owner, target, error);
    target->source = target->stub ? stub_source(target->stub) : NULL;
    return target->source;
}

bool target_prepare(struct target *target, const struct attach_options *options,
                    struct error *error)
{
    struct files *files = &target->modules.files;
    struct source *source = target->source;
    target->modules.system_of = system_of;
    source->policy.next_segment = modules_next_segment;
    source->policy.images = &target->modules;
    target->walks = (struct walks){
        .source = source, .modules = &target->modules, .allows_writes = options->allow_writes};
    return (policy_declare_ram(&source->policy, options->ram, options->ram_count) ||
            error_no_memory(error)) &&
           overrides_init(&target->walks.overrides, options->registers, options->register_count,
                          error) &&
           files_init(files, options, error) &&
           files_identify(files, options->arch, &source->arch, error);
}

static bool connect_source(struct target *target, const struct attach_options *options,
                           struct error *error)
{
    const struct files *files = &target->modules.files;
    struct expectation expected = {.origin = options->elf_count ? options->elf[0].path : "--arch",
                                   .is_microcontroller =
                                       files->given_count &&
                                       image_info(files->given[0].image)->for_microcontroller};
    if (target->stub)
        return stub_connect(target->stub, options, expected, error);
    if (target->source->traits.is_excerpt)
        return snapshot_settle(target->source, target->source->arch, expected.is_microcontroller,
                               expected.origin, error);
    return core_agree_on_arch((struct core *)target->source, target->source->arch,
                              expected.is_microcontroller, expected.origin, error);
}

/* With no file given, a snapshot is read with those that it was taken with, if they are here. A
 * process's are searched for otherwise. */
static void recall_operands(struct source *source, struct attach_options *options)
{
    size_t count;
    const struct elf_operand *operands = snapshot_operands(source, &count);
    for (size_t i = 0; i < count; i++) {
        if (access(operands[i].path, R_OK) == 0)
            continue;
        if (!source->traits.is_process)
            warn(&source->lasting_warnings, "missingFile",
                 "cannot find %s, which the snapshot was taken with; give the file",
                 operands[i].path);
        return;
    }
    options->elf = operands;
    options->elf_count = count;
}

static const char *recall_sysroot(const struct source *source)
{
    const char *sysroot = snapshot_sysroot(source);
    return sysroot && path_is_folder(sysroot) ? sysroot : NULL;
}

static bool check_places(struct target *target, const struct attach_options *options,
                         struct error *error)
{
    for (size_t i = 0; target->stub && i < options->until_count; i++) {
        if (!goal_check_in_files(target, options->until[i], error))
            return false;
    }
    return true;
}

static bool attach(struct target *target, struct attach_options *options, struct error *error)
{
    if (!make_source(target, options, error))
        return task_cancelled() ? error_cancelled(error) : false;
    if (target->source->traits.is_excerpt && options->elf_count == 0)
        recall_operands(target->source, options);
    if (target->source->traits.is_excerpt && !options->sysroot)
        options->sysroot = recall_sysroot(target->source);
    /* Preparing comes first, so that a wrong file or option does not disturb the target. */
    if (!target_prepare(target, options, error) || !check_places(target, options, error) ||
        !targets_reserve(target, error) || !task_lock(&target->source->lock))
        return task_cancelled() ? error_cancelled(error) : false;
    struct source *source = target->source;
    bool attached = connect_source(target, options, error) &&
                    overrides_check(&target->walks.overrides, source, source->stopped_thread,
                                    &source->lasting_warnings, error) &&
                    modules_note_start(&target->modules, source, error) &&
                    (!task_cancelled() || error_cancelled(error)) &&
                    targets_publish(target, error) &&
                    (!target->stub || stub_start_sharing(target->stub, error));
    task_unlock(&source->lock);
    return attached;
}

struct target *target_attach(const struct attach_options *options, struct error *error)
{
    struct target *target = target_new(options->endpoint, error);
    struct attach_options completed = *options;
    if (!target || attach(target, &completed, error))
        return target;
    if (target->source)
        target_abandon(target, LEAVE_AS_FOUND);
    if (target->stub && stub_is_spent(target->stub))
        report("warning: %s takes no second connection, so start it again for the next try",
               stub_kind(target->stub));
    target_release(target);
    return NULL;
}

bool target_detach(struct target *target, enum leaving leaving, struct warnings *warnings,
                   struct error *error)
{
    struct warnings found = {0};
    task_shield();
    task_lock(&target->source->lock);
    bool left = !target->stub || stub_leave(target->stub, leaving, &found, error);
    task_unlock(&target->source->lock);
    task_unshield();
    targets_remove(target);
    if (left && warnings)
        warnings_append(warnings, &found);
    warnings_clear(&found);
    return left;
}

void target_abandon(struct target *target, enum leaving leaving)
{
    struct error ignored;
    struct warnings warnings = {0};
    target_detach(target, leaving, &warnings, &ignored);
    warnings_print(&warnings);
    warnings_clear(&warnings);
}
