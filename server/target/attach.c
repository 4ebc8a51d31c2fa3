/* Attaching to a stub, and detaching. */
#include "server/json.h"
#include "server/log.h"
#include "server/loop/pool.h"
#include "server/target/identify.h"
#include "server/target/internal.h"
#include "server/target/serial.h"
#include "server/warnings.h"

static bool open_link(struct target *target, const struct attach_options *options,
                      struct error *error)
{
    struct link *link = &target->link;
    if (target->endpoint.kind == ENDPOINT_PATH && serial_is_device(target->endpoint.place))
        target->stub.baud = link->baud = options->baud ? options->baud : DEFAULT_BAUD;
    /* The client comes first: connecting halts the target, and only a client can undo that. */
    struct rsp_link for_client = link_for_client(link, options->verbose);
    if (!(target->stub.rsp = rsp_new(&for_client)))
        return error_no_memory(error);
    link->fd = link->baud
                   ? serial_open(target->endpoint.place, link->baud, error)
                   : endpoint_connect(&target->endpoint, target->name, options->patience, error);
    endpoint_real_path(&target->endpoint, target->real_path); /* a link may have appeared */
    return link->fd >= 0;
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

static bool find_symbol(void *files, const char *name, uint64_t *address)
{
    struct symbol_search search = {.files = files, .name = name};
    pool_run(search_files, &search);
    *address = search.address;
    return search.found;
}

bool target_reconnect(struct target *target, struct error *error)
{
    struct rsp_client *old = target->stub.rsp;
    struct rsp_stop first;
    struct rsp_error failure;
    link_close(&target->link);
    bool is_open = open_link(target, &(struct attach_options){0}, error);
    if (target->stub.rsp)
        rsp_free(old);
    else
        target->stub.rsp = old;
    return is_open && (rsp_connect(target->stub.rsp, &(struct rsp_opening){0}, &first, &failure) ||
                       stub_fail(&target->stub, &failure, error));
}

/* An earlier client may have been killed while the program stood on its breakpoint. */
static bool remove_leftover(struct target *target, struct error *error)
{
    struct stub *stub = &target->stub;
    struct rsp_error failure;
    uint64_t pc;
    enum reading reading =
        rsp_may_trap_late(stub->rsp)
            ? stub_read_register(stub, target->control.thread, stub->arch->pc, &pc, error)
            : READ_ABSENT;
    if (reading != READ_OK)
        return reading != READ_FAILED;
    return rsp_remove_leftover(stub->rsp, pc, &failure) || stub_fail(stub, &failure, error);
}

static bool connect_stub(struct target *target, const struct attach_options *options,
                         struct error *error)
{
    if (!open_link(target, options, error))
        return false;
    struct rsp_opening opening = {.commands = options->monitor,
                                  .command_count = options->monitor_count,
                                  .find_symbol = find_symbol,
                                  .context = &target->modules.files};
    struct rsp_stop first;
    struct rsp_error failure;
    target->link.deadline = options->deadline;
    target->link.abandonable = true;
    bool connected = rsp_connect(target->stub.rsp, &opening, &first, &failure);
    target->link.abandonable = false;
    if (!connected)
        return task_cancelled() ? error_cancelled(error)
                                : stub_fail(&target->stub, &failure, error);
    if (first.kind != RSP_STOPPED)
        return error_set(error, ERROR_EXITED,
                         "the stub at %s has no program; start it and attach again", target->name);
    /* Once control has started, a failure lets the target go. */
    struct error unchosen;
    bool chosen = identify_cluster(&target->stub, &target->modules.files, &first,
                                   target->lasting_warnings, &unchosen);
    if (!control_start(target, &first, error))
        return false;
    if (!chosen)
        *error = unchosen;
    return chosen;
}

static bool copy_options(struct target *target, const struct attach_options *options,
                         struct error *error)
{
    target->stub.policy.images = &target->modules;
    if (!policy_declare_ram(&target->stub.policy, options->ram, options->ram_count))
        return error_no_memory(error);
    if (options->source_map_count > 0 &&
        !(target->source_map = source_map_new(options->source_map, options->source_map_count)))
        return error_no_memory(error);
    return overrides_init(&target->overrides, options->registers, options->register_count, error);
}

static bool attach(struct target *target, const struct attach_options *options, struct error *error)
{
    struct files *files = &target->modules.files;
    const char *source = options->elf_count ? options->elf[0].path : "--arch";
    target->emulator = options->emulator;
    target->allows_writes = options->allow_writes;
    target->is_brief = options->is_brief;
    /* Files and the shared endpoint come first, so that a wrong one does not disturb the target. */
    if (!copy_options(target, options, error) || !files_init(files, options, error) ||
        !identify_from_files(files, options->arch, &target->stub.arch, error) ||
        !targets_reserve(target, error) ||
        (options->share && !(target->share = share_open(options->share, error))) ||
        !task_lock(&target->lock))
        return task_cancelled() ? error_cancelled(error) : false;
    bool attached =
        connect_stub(target, options, error) &&
        identify_from_stub(&target->stub, files, target->control.thread, source, error) &&
        overrides_check(&target->overrides, &target->stub, target->control.thread,
                        target->lasting_warnings, error) &&
        remove_leftover(target, error) && modules_note_start(&target->stub, error) &&
        (!task_cancelled() || error_cancelled(error)) && targets_publish(target, error) &&
        (!target->share || share_start(target->share, target, error));
    task_unlock(&target->lock);
    return attached;
}

struct target *target_attach(const struct attach_options *options, struct error *error)
{
    struct target *target = target_new(options->endpoint, error);
    if (!target || attach(target, options, error))
        return target;
    target_abandon(target, LEAVE_AS_FOUND);
    if (target->stub.rsp && target_traits(target)->serves_once && !target->emulator)
        report("warning: %s takes no second connection, so start it again for the next try",
               target_traits(target)->name);
    target_release(target);
    return NULL;
}

json_t *target_detach(struct target *target, enum leaving leaving, struct error *error)
{
    json_t *warnings = json_array();
    task_shield();
    task_lock(&target->lock);
    bool left = control_leave(target, leaving, warnings, error);
    task_unlock(&target->lock);
    task_unshield();
    targets_remove(target);

    json_t *result = NULL;
    if (left && !(result = json_array_size(warnings) ? json_wrap("warnings", json_incref(warnings))
                                                     : json_object()))
        error_no_memory(error);
    json_decref(warnings);
    return result;
}

void target_abandon(struct target *target, enum leaving leaving)
{
    struct error ignored;
    json_t *result = target_detach(target, leaving, &ignored);
    warnings_print(json_object_get(result, "warnings"));
    json_decref(result);
}
