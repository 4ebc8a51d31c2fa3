/* Reaching a stub, and taking its target over. */
#include "server/stub/identify.h"
#include "server/stub/internal.h"
#include "server/stub/serial.h"

static bool open_link(struct stub *stub, const struct attach_options *options, struct error *error)
{
    struct link *link = &stub->link;
    struct endpoint *endpoint = stub->endpoint;
    if (endpoint->kind == ENDPOINT_PATH && serial_is_device(endpoint->place))
        link->baud = options->baud ? options->baud : DEFAULT_BAUD;
    /* The client comes first: connecting halts the target, and only a client can undo that. */
    struct rsp_link for_client = link_for_client(link, options->verbose);
    if (!(stub->rsp = rsp_new(&for_client)))
        return error_no_memory(error);
    link->fd = link->baud ? serial_open(endpoint->place, link->baud, error)
                          : endpoint_connect(endpoint, stub->source.name, options->patience, error);
    endpoint_real_path(endpoint, endpoint->real_path); /* a link may have appeared */
    return link->fd >= 0;
}

bool stub_reconnect(struct stub *stub, struct error *error)
{
    struct rsp_client *old = stub->rsp;
    struct rsp_stop first;
    struct rsp_error failure;
    link_close(&stub->link);
    bool is_open = open_link(stub, &(struct attach_options){0}, error);
    if (stub->rsp)
        rsp_free(old);
    else
        stub->rsp = old;
    return is_open && (rsp_connect(stub->rsp, &(struct rsp_opening){0}, &first, &failure) ||
                       stub_fail(stub, &failure, error));
}

static bool negotiate(struct stub *stub, const struct attach_options *options,
                      struct rsp_stop *first, struct error *error)
{
    struct rsp_opening opening = {.commands = options->monitor,
                                  .command_count = options->monitor_count,
                                  .find_symbol = stub->owner->find_symbol,
                                  .context = stub->context,
                                  .stays = options->stays};
    struct rsp_error failure;
    stub->link.deadline = options->deadline;
    stub->link.abandonable = true;
    bool connected = rsp_connect(stub->rsp, &opening, first, &failure);
    stub->link.abandonable = false;
    if (!connected)
        return task_cancelled() ? error_cancelled(error) : stub_fail(stub, &failure, error);
    const struct rsp_traits *traits = stub_traits(stub);
    stub->source.traits = (struct source_traits){.is_process = traits->is_process,
                                                 .emulates_kernel = traits->emulates_kernel,
                                                 .stops_one_thread = traits->stops_one_thread,
                                                 .reads_physically = traits->reads_physically,
                                                 .batches_reads = rsp_pipelines(stub->rsp)};
    if (rsp_was_left_physical(stub->rsp))
        warn(&stub->source.lasting_warnings, "physicalMode",
             "an earlier client left %s reading physical addresses; that is now turned off",
             traits->name);
    return first->kind == RSP_STOPPED ||
           error_set(error, ERROR_EXITED,
                     "the stub at %s has no program; start it and attach again", stub->source.name);
}

/* An earlier client may have been killed while the program stood on its breakpoint. */
static bool remove_leftover(struct stub *stub, struct error *error)
{
    struct source *source = &stub->source;
    struct rsp_error failure;
    uint64_t pc;
    enum reading reading =
        rsp_may_trap_late(stub->rsp)
            ? source_read_register(source, source->stopped_thread, source->arch->pc, &pc, error)
            : READ_ABSENT;
    if (reading != READ_OK)
        return reading != READ_FAILED;
    return rsp_remove_leftover(stub->rsp, pc, &failure) || stub_fail(stub, &failure, error);
}

bool stub_connect(struct stub *stub, const struct attach_options *options,
                  struct expectation expected, struct error *error)
{
    struct rsp_stop first;
    stub->emulator = options->emulator;
    stub->is_brief = options->is_brief;
    /* The shared endpoint comes first, so that a wrong one does not disturb the target. */
    if ((options->share && !(stub->share = share_open(options->share, error))) ||
        !open_link(stub, options, error) || !negotiate(stub, options, &first, error))
        return false;
    /* Once control has started, a failure lets the target go. */
    struct error unchosen;
    bool chosen = identify_cluster(stub, expected, &first, &unchosen);
    if (!control_start(stub, &first, error))
        return false;
    if (!chosen)
        *error = unchosen;
    return chosen && identify_processor(stub, expected, error) && remove_leftover(stub, error);
}

bool stub_start_sharing(struct stub *stub, struct error *error)
{
    return !stub->share || share_start(stub->share, stub, error);
}
