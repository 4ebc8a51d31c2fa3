#include "server/cli/remote.h"

#include "server/base/json.h"
#include "server/base/json_rows.h"
#include "server/cli/operands.h"
#include "server/cli/reply.h"
#include "server/cli/report.h"
#include "server/loop/task.h"
#include "server/net/endpoint.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The server has a working directory of its own. */
static json_t *absolute_path(const char *prefix, const char *path)
{
    char folder[PATH_MAX], joined[2 * PATH_MAX];
    bool relative = path[0] != '/' && getcwd(folder, sizeof folder);
    snprintf(joined, sizeof joined, "%s%s%s%s", prefix, relative ? folder : "", relative ? "/" : "",
             path);
    return json_text(joined);
}

/* Whether `wanted` leads from our directory to where a listed target was found from the server's.
 */
static bool leads_to(const char *wanted, const json_t *target)
{
    const char *path = json_text_at(target, "path");
    struct endpoint ours, theirs;
    struct error ignored;
    if (!endpoint_parse(wanted, &ours, &ignored) ||
        !endpoint_parse(json_text_at(target, "endpoint"), &theirs, &ignored))
        return false;
    if (ours.kind != ENDPOINT_PATH || theirs.kind != ENDPOINT_PATH)
        return endpoint_equal(&ours, &theirs);
    char real[PATH_MAX];
    endpoint_real_path(&ours, real);
    return strcmp(real, path ? path : theirs.place) == 0;
}

/* Whether `wanted` is a path with nothing at it, and spelled as a listed target's. */
static bool only_spells(const char *wanted, const json_t *target)
{
    struct endpoint ours, theirs;
    struct error ignored;
    return endpoint_parse(wanted, &ours, &ignored) &&
           endpoint_parse(json_text_at(target, "endpoint"), &theirs, &ignored) &&
           endpoint_equal(&ours, &theirs) && access(ours.place, F_OK) != 0;
}

/* What is no endpoint is left for the server to refuse. */
static json_t *endpoint_param(const char *text)
{
    struct endpoint endpoint;
    struct error ignored;
    if (!endpoint_parse(text, &endpoint, &ignored) || endpoint.kind != ENDPOINT_PATH)
        return json_text(text);
    return absolute_path(strcmp(text, endpoint.place) == 0 ? "" : "unix:", endpoint.place);
}

static json_t *elf_param(const struct elf_operand *elf)
{
    json_t *param = json_object();
    return json_finish(param,
                       json_put(param, "path", absolute_path("", elf->path)) &&
                           (!elf->has_bias || json_put(param, "bias", json_address(elf->bias))));
}

static bool add_files(json_t *params, const struct attach_options *attach)
{
    bool complete =
        !attach->sysroot || json_put(params, "sysroot", absolute_path("", attach->sysroot));
    for (size_t i = 0; complete && i < attach->elf_count; i++)
        complete = json_push(json_object_get(params, "elf"), elf_param(&attach->elf[i]));
    for (size_t i = 0; complete && i < attach->debug_dir_count; i++)
        complete = json_push(json_object_get(params, "debugDirs"),
                             absolute_path("", attach->debug_dirs[i]));
    for (size_t i = 0; complete && i < attach->source_map_count; i++)
        complete = json_put_text(json_object_get(params, "sourceMap"), attach->source_map[i].from,
                                 attach->source_map[i].to);
    return complete;
}

static json_t *range_param(const struct address_range *range)
{
    json_t *param = json_wrap("start", json_address(range->start));
    return json_finish(param, json_put(param, "end", json_address(range->end)));
}

static bool add_board(json_t *params, const struct attach_options *attach)
{
    bool complete = json_put_text(params, "arch", attach->arch) &&
                    (!attach->baud || json_put(params, "baud", json_integer(attach->baud)));
    for (size_t i = 0; complete && i < attach->ram_count; i++)
        complete = json_push(json_object_get(params, "ram"), range_param(&attach->ram[i]));
    for (size_t i = 0; complete && i < attach->register_count; i++)
        complete = json_put(json_object_get(params, "registers"), attach->registers[i].name,
                            json_address(attach->registers[i].value));
    for (size_t i = 0; complete && i < attach->monitor_count; i++)
        complete = json_push(json_object_get(params, "monitor"), json_text(attach->monitor[i]));
    return complete;
}

static json_t *attach_params(const struct attach_options *attach)
{

    json_t *params = json_pack("{s[] s[] s{} s[] s{} s[] sb}", "elf", "debugDirs", "sourceMap",
                               "ram", "registers", "monitor", "allowWrites", attach->allow_writes);
    return json_finish(params, json_put(params, "endpoint", endpoint_param(attach->endpoint)) &&
                                   add_files(params, attach) && add_board(params, attach));
}

static json_t *call_attach(struct rpc_client *client, const struct attach_options *attach,
                           struct error *error)
{
    json_t *params = attach_params(attach);
    if (!params) {
        error_no_memory(error);
        return NULL;
    }
    task_shield(); /* or we would not know what to detach */
    json_t *result = rpc_call(client, "attach", params, error);
    task_unshield();
    json_decref(params);
    return result;
}

static bool attach_remotely(const struct options *options, struct remote *remote,
                            struct error *error)
{
    struct attach_options attach;
    json_t *result = operands_read(options, &attach, error)
                         ? call_attach(&remote->client, &attach, error)
                         : NULL;
    operands_free(&attach);
    remote->target = json_integer_value(json_object_get(result, "target"));
    remote->ours = result != NULL;
    remote->cannot_interrupt = json_is_true(json_object_get(result, "cannotInterrupt"));
    remote->was_found_halted = json_is_true(json_object_get(result, "foundHalted"));
    json_decref(result);
    return remote->ours;
}

/* With no endpoint, any target will do. With one, a target that has gone is attached afresh. */
static size_t count_matches(json_t *targets, const char *wanted,
                            bool (*fits)(const char *wanted, const json_t *target),
                            struct remote *remote)
{
    size_t matches = 0;
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const json_t *target = json_array_get(targets, i), *id = json_object_get(target, "target");
        const char *state = json_text_at(target, "state");
        if (!json_is_integer(id) || !json_text_at(target, "endpoint") || !state)
            continue;
        bool running = strcmp(state, "running") == 0;
        bool alive = running || strcmp(state, "stopped") == 0;
        if (wanted && !(alive && fits(wanted, target)))
            continue;
        remote->target = json_integer_value(id);
        remote->was_running = running;
        matches++;
    }
    return matches;
}

static bool find_or_attach(const struct options *options, json_t *targets, struct remote *remote,
                           struct error *error)
{
    const char *endpoint = options->operands.words[0];
    size_t matches = count_matches(targets, endpoint, leads_to, remote);
    if (!endpoint)
        return matches == 1 || error_set(error, ERROR_NO_TARGET,
                                         "the server at %s has %zu targets; name an ENDPOINT",
                                         options->socket, matches);
    if (matches > 0 || attach_remotely(options, remote, error))
        return true;
    /* A stub that was starting here has had its time, so the name can only be from the list. */
    if ((error->kind != ERROR_CONNECT_FAILED && error->kind != ERROR_BUSY) ||
        count_matches(targets, endpoint, only_spells, remote) == 0)
        return false;
    report("warning: there is no %s here, so this is the server's target %" JSON_INTEGER_FORMAT
           ", which was attached under that name; give its whole path to be sure",
           endpoint, remote->target);
    return true;
}

static void warn_of_ignored(const struct options *options)
{
    const char *reason = "the server holds the target already; to change its files or settings, "
                         "detach it with 'farstack call detach'";
    for (size_t i = 1; i < options->operands.count; i++)
        report("warning: %s is ignored, since %s", options->operands.words[i], reason);
    options_warn_ignored(options, OPTIONS_OF_ATTACH, reason);
}

bool remote_open(const struct options *options, struct remote *remote, struct error *error)
{
    *remote =
        (struct remote){.client.socket_path = options->socket, .source_map = &options->source_map};
    if (options->timeout > 0)
        remote->client.deadline = task_now() + options->timeout;
    json_t *listing = rpc_call(&remote->client, "targets", NULL, error);
    if (!listing)
        return false;
    bool found = find_or_attach(options, json_object_get(listing, "targets"), remote, error);
    json_decref(listing);
    if (found && !remote->ours)
        warn_of_ignored(options);
    return found;
}

struct mapping {
    json_t *map, *seen;
    size_t frame_count;
};

static bool map_frames(struct mapping *mapping, const json_t *holder)
{
    const json_t *frames = json_object_get(holder, "frames");
    bool complete = true;
    for (size_t i = 0; complete && i < json_rows_count(frames); i++) {
        json_t *frame = json_array_get(frames, i);
        char mapped[MAPPED_PATH_SIZE];
        size_t number = mapping->frame_count++, earlier;
        complete =
            json_rows_note(mapping->seen, frame, number, &earlier) &&
            (earlier < number ||
             json_put_text(frame, "file",
                           source_map_apply(mapping->map, json_text_at(frame, "file"), mapped)));
    }
    return complete;
}

/* A target that others attached has their map, so ours applies to what that gives. A profile has
 * one list of frames, and a backtrace has one for each thread. */
static bool map_sources(const struct remote *remote, const json_t *result)
{
    if (remote->ours || remote->source_map->count == 0)
        return true;
    struct mapping mapping = {
        .map = source_map_new(remote->source_map->pairs, remote->source_map->count),
        .seen = json_object()};
    const json_t *threads = json_object_get(result, "threads");
    bool complete = mapping.map && map_frames(&mapping, result);
    for (size_t i = 0; complete && i < json_array_size(threads); i++)
        complete = map_frames(&mapping, json_array_get(threads, i));
    json_decref(mapping.map);
    json_decref(mapping.seen);
    return complete;
}

json_t *remote_call(struct remote *remote, const char *method, json_t *params, struct error *error)
{
    json_t *result = NULL;
    if (json_put(params, "target", json_integer(remote->target)))
        result = rpc_call(&remote->client, method, params, error);
    else
        error_no_memory(error);
    json_decref(params);
    if (!result || map_sources(remote, result))
        return result;
    json_decref(result);
    error_no_memory(error);
    return NULL;
}

bool remote_tell(struct remote *remote, const char *method, struct error *error)
{
    json_t *result = remote_call(remote, method, json_object(), error);
    json_decref(result);
    return result != NULL;
}

bool remote_detach(struct remote *remote, bool stay, struct warnings *warnings, struct error *error)
{
    json_t *result = remote_call(remote, "detach", json_pack("{sb}", "stay", stay), error);
    warnings_from_reply(warnings, result);
    json_decref(result);
    return result != NULL;
}

struct figures remote_figures(struct remote *remote)
{
    struct error ignored;
    json_t *result = remote_call(remote, "stats", json_object(), &ignored);
    struct figures figures = figures_from_reply(result);
    json_decref(result);
    return figures;
}

json_t *remote_walk_params(json_t *params, const struct options *options)
{
    json_int_t max_frames = (json_int_t)options->max_frames;
    return json_finish(
        params, (!options->thread.given ||
                 json_put(params, "thread", json_integer(options->thread.value))) &&
                    (!options->tasks || json_put(params, "tasks", json_true())) &&
                    json_put_text(params, "process", options->process) &&
                    (!max_frames || json_put(params, "maxFrames", json_integer(max_frames))));
}
