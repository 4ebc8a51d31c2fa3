#include "server/rpc/methods.h"

#include "arch/registry.h"
#include "server/base/base64.h"
#include "server/base/json.h"
#include "server/loop/task.h"
#include "server/profile/recorder.h"
#include "server/rpc/discover.h"
#include "server/rpc/dispatch.h"
#include "server/rpc/options.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static json_t *list_architectures(void)
{
    json_t *names = json_array();
    bool complete = true;
    for (size_t i = 0; complete && arch_at(i); i++)
        complete = json_push(names, json_string(arch_at(i)->name));
    return json_finish(names, complete);
}

static json_t *run_hello(const struct call *call, struct error *error)
{
    (void)call, (void)error;
    json_t *result = json_pack("{s:s, s:s}", "name", "farstack", "version", FARSTACK_VERSION);
    return json_finish(result, json_put(result, "architectures", list_architectures()));
}

static json_t *run_attach(const struct call *call, struct error *error)
{
    struct attach_options options;
    if (!attach_options_read(&options, call->params, error))
        return NULL;
    struct target *target = target_attach(&options, error);
    attach_options_free(&options);
    if (!target)
        return NULL;
    json_t *result = task_cancelled() ? NULL : target_summary(target);
    if (!result) {
        /* Nobody will learn of this target, so nobody would let it run on. */
        target_abandon(target, LEAVE_AS_FOUND);
        (task_cancelled() ? error_cancelled : error_no_memory)(error);
    }
    target_release(target);
    return result;
}

static json_t *run_detach(const struct call *call, struct error *error)
{
    if (!target_check_unshared(call->target, error))
        return NULL;
    struct warnings warnings = {0};
    if (!target_detach(call->target, leaving_for(param_flag(call->params, "stay")), &warnings,
                       error))
        return NULL;
    json_t *result =
        warnings.count ? json_wrap("warnings", warnings_to_json(&warnings)) : json_object();
    warnings_clear(&warnings);
    if (!result)
        error_no_memory(error);
    return result;
}

static json_t *run_targets(const struct call *call, struct error *error)
{
    (void)call, (void)error;
    return targets_list();
}

static json_t *run_threads(const struct call *call, struct error *error)
{
    struct thread_listing listing;
    char room[PROCESS_TEXT_SIZE];
    enum task_scope scope = param_flag(call->params, "tasks") ? TASKS_ALL : TASKS_RUNNING;
    json_t *result =
        target_threads(call->target, scope, process_param(call->params, room), &listing, error)
            ? thread_listing_to_json(&listing)
            : NULL;
    arena_free(&listing.arena);
    return result;
}

static json_t *run_modules(const struct call *call, struct error *error)
{
    struct module_listing listing;
    char room[PROCESS_TEXT_SIZE];
    json_t *result =
        target_modules(call->target, process_param(call->params, room), &listing, error)
            ? module_listing_to_json(&listing)
            : NULL;
    arena_free(&listing.arena);
    return result;
}

static bool is_large(const struct stacks *stacks)
{
    enum { MANY_FRAMES = 4096 };
    size_t frames = 0;
    for (size_t i = 0; i < stacks->count; i++)
        frames += stacks->threads[i].count;
    return frames > MANY_FRAMES;
}

static json_t *run_backtrace(const struct call *call, struct error *error)
{
    struct backtrace_request request;
    if (!backtrace_request_read(&request, call->params))
        return NULL;
    struct stacks *stacks = target_collect(call->target, &request.options, error);
    backtrace_request_free(&request);
    if (stacks && !is_large(stacks))
        call_make_way(call);
    json_t *result = stacks ? stacks_describe(stacks, error) : NULL;
    if (result && stacks->snapshot) {
        json_t *snapshot = json_base64(stacks->snapshot, stacks->snapshot_size);
        if (!(result = json_finish(result, json_put(result, "snapshot", snapshot))))
            error_no_memory(error);
    }
    stacks_free(stacks);
    return result;
}

static json_t *needs_to_json(const struct unwind_needs *needs)
{
    json_t *list = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < needs->count; i++) {
        struct address_range need = needs->ranges[i];
        complete = json_push(list, json_pack("{so sI}", "address", json_address(need.start),
                                             "length", (json_int_t)(need.end - need.start)));
    }
    return json_finish(list, complete);
}

static json_t *run_unwind(const struct call *call, struct error *error)
{
    struct unwind_request request;
    struct unwind_needs needs;
    if (!unwind_request_read(&request, call->params, error))
        return NULL;
    struct stacks *stacks = target_unwind(&request, &needs, error);
    unwind_request_free(&request);
    json_t *result = stacks ? stacks_describe(stacks, error) : NULL;
    stacks_free(stacks);
    if (result && needs.count > 0 &&
        !(result = json_finish(result, json_put(result, "needs", needs_to_json(&needs)))))
        error_no_memory(error);
    return result;
}

static json_t *run_evaluate(const struct call *call, struct error *error)
{
    struct value_request request = {.has_thread = param_value(call->params, "thread") != NULL,
                                    .thread = param_integer(call->params, "thread"),
                                    .has_frame = true,
                                    .frame = (size_t)param_integer(call->params, "frame"),
                                    .expression = param_text(call->params, "expression")};
    struct value_listing listing;
    json_t *result = target_values(call->target, &request, &listing, error)
                         ? value_to_json(listing.values.items)
                         : NULL;
    arena_free(&listing.arena);
    return result;
}

static json_t *run_profile(const struct call *call, struct error *error)
{
    int64_t thread = param_integer(call->params, "thread");
    char room[PROCESS_TEXT_SIZE];
    struct recorder_options options = {
        .tasks = param_flag(call->params, "tasks"),
        .process = process_param(call->params, room),
        .rate = (unsigned)param_integer(call->params, "rate"),
        .thread = param_value(call->params, "thread") ? &thread : NULL,
        .max_frames = (size_t)param_integer(call->params, "maxFrames"),
    };
    double seconds = (double)param_integer(call->params, "durationMs") / 1e3;
    return record_profile(call->target, &options, seconds, error);
}

static json_t *run_interrupt(const struct call *call, struct error *error)
{
    struct stop stop;
    return target_interrupt(call->target, &stop, error) ? stop_to_json(&stop) : NULL;
}

static json_t *run_resume(const struct call *call, struct error *error)
{
    struct resume_options options = {
        .skips_prologue = param_flag(call->params, "skipPrologue"),
        .faults = param_flag(call->params, "faults"),
        .wait = param_flag(call->params, "wait") && !call->is_notification,
        .timeout = (double)param_integer(call->params, "timeoutMs") / 1e3,
    };
    const json_t *until = param_value(call->params, "until");
    size_t count = json_is_array(until) ? json_array_size(until) : until != NULL;
    /* The texts of those that are numbers follow the list. */
    enum { ADDRESS_SIZE = sizeof "0xffffffffffffffff" };
    const char **places = malloc((count + 1) * (sizeof *places + ADDRESS_SIZE));
    if (!places)
        return NULL;
    for (options.until = places; options.until_count < count; options.until_count++) {
        size_t i = options.until_count;
        const json_t *place = json_is_array(until) ? json_array_get(until, i) : until;
        char *address = (char *)(places + count) + i * ADDRESS_SIZE;
        places[i] = json_is_string(place) ? json_string_value(place) : address;
        if (places[i] == address)
            snprintf(address, ADDRESS_SIZE, "0x%" PRIx64, address_value(place));
    }
    struct stop stop;
    bool resumed = target_resume(call->target, &options, &stop, error);
    free(places);
    return resumed ? stop_to_json(&stop) : NULL;
}

/* In the order of enum step_by. */
#define STEP_KINDS "instruction line over out"

static json_t *run_step(const struct call *call, struct error *error)
{
    int64_t thread = param_integer(call->params, "thread");
    struct step_options options = {.thread = param_value(call->params, "thread") ? &thread : NULL};
    const char *by = param_text(call->params, "by");
    char word[sizeof STEP_KINDS];
    for (const char *rest = STEP_KINDS;
         by && (rest = word_list_next(rest, word, sizeof word)) && strcmp(word, by) != 0;)
        options.by++;
    struct stop stop;
    return target_step(call->target, &options, &stop, error) ? stop_to_json(&stop) : NULL;
}

static json_t *run_read_memory(const struct call *call, struct error *error)
{
    size_t length = (size_t)param_integer(call->params, "length");
    uint8_t *bytes = target_read_memory(call->target, param_address(call->params, "address"),
                                        length, param_flag(call->params, "device"), error);
    json_t *result = bytes ? json_wrap("data", json_hex(bytes, length)) : NULL;
    free(bytes);
    return result;
}

static json_t *run_stats(const struct call *call, struct error *error)
{
    (void)error;
    struct stub_stats stats = target_stats(call->target);
    return json_pack("{sI sI sI sI sI sf}", "packets", (json_int_t)stats.packets, "roundTrips",
                     (json_int_t)stats.round_trips, "bytes", (json_int_t)stats.bytes, "cacheHits",
                     (json_int_t)stats.cache_hits, "cacheMisses", (json_int_t)stats.cache_misses,
                     "haltedMs", round(stats.halted_seconds * 1e6) / 1e3);
}

static json_t *run_cancel(const struct call *call, struct error *error)
{
    (void)error;
    dispatcher_cancel(call->dispatcher, param_value(call->params, "id"));
    return json_object();
}

static json_t *run_discover(const struct call *call, struct error *error);

static const struct param no_params[] = {{0}};
static const struct param target_params[] = {TARGET_PARAM, {0}};

static const struct param modules_params[] = {TARGET_PARAM, PROCESS_PARAM, {0}};
static const struct param threads_params[] = {TARGET_PARAM, TASKS_PARAM, PROCESS_PARAM, {0}};

static const struct param hello_params[] = {
    {"token", PARAM_TEXT, .summary = "the secret in --token-file; needed, first, only over TCP"},
    {0},
};

static const struct param detach_params[] = {
    TARGET_PARAM,
    {"stay", PARAM_BOOLEAN, .summary = "leave the target halted"},
    {0},
};

static const struct param resume_params[] = {
    TARGET_PARAM,
    {"until", PARAM_PLACES,
     .summary = "where to stop: a function, FILE:LINE or an address, or a list of them"},
    {"skipPrologue", PARAM_BOOLEAN, .summary = "stop a function where its variables can be read"},
    {"faults", PARAM_BOOLEAN, .summary = "also stop a bare machine at a fault"},
    {"wait", PARAM_BOOLEAN, .summary = "reply at the next stop or exit"},
    {"timeoutMs", PARAM_INTEGER, .summary = "interrupt the target after this long; 0 for never"},
    {0},
};

static const struct param step_params[] = {
    TARGET_PARAM,
    {"thread", PARAM_INTEGER, "the thread's id, if not the one that stopped", .least = INT64_MIN},
    {"by", PARAM_TEXT, "how far to go; one instruction by default", .choices = STEP_KINDS},
    {0},
};

static const struct param evaluate_params[] = {
    TARGET_PARAM,
    {"thread", PARAM_INTEGER, "the thread's id, if not the one that stopped", .least = INT64_MIN},
    {"frame", PARAM_INTEGER, "counted from 0 as in a backtrace; by default the innermost",
     .most = FRAME_LIMIT},
    {"expression", PARAM_TEXT, "a name, with . -> [N] * and &", .required = true},
    {0},
};

static const struct param profile_params[] = {
    TARGET_PARAM,
    {"durationMs", PARAM_INTEGER, "how long to sample", .required = true, .least = 1,
     .most = INT32_MAX},
    {"rate", PARAM_INTEGER, "samples a second; without it, up to 100 as the target allows",
     .least = 1, .most = RATE_LIMIT},
    {"thread", PARAM_INTEGER, "one thread's id, in place of all threads", .least = INT64_MIN},
    {"tasks", PARAM_BOOLEAN, .summary = "put the running task's name at the root of each stack"},
    PROCESS_PARAM,
    {"maxFrames", PARAM_INTEGER, "the most frames to follow in each stack", .least = 1,
     .most = FRAME_LIMIT},
    {0},
};

static const struct param read_memory_params[] = {
    TARGET_PARAM,
    {"address", PARAM_ADDRESS, "the address of the first byte", .required = true},
    {"length", PARAM_INTEGER, "how many bytes to read", .required = true,
     .most = READ_MEMORY_LIMIT},
    {"device", PARAM_BOOLEAN, .summary = "read exactly these bytes, once, also in device space"},
    {0},
};

static const struct param cancel_params[] = {
    {"id", PARAM_ID, "the id of a request on this connection", .required = true},
    {0},
};

/* clang-format off */
static const struct rpc_method methods[] = {
    {"hello", "Name the server and its processors",
     hello_params, hello_result, .run = run_hello, .never_waits = true},
    {"attach", "Connect to a stub, which halts its target",
     attach_params, target_result, .run = run_attach, .adds_target = true},
    {"detach", "Let a target go",
     detach_params, detach_result, .run = run_detach},
    {"targets", "List the attached targets",
     no_params, targets_result, .run = run_targets, .never_waits = true},
    {"threads", "List a target's threads",
     threads_params, threads_result, .run = run_threads},
    {"modules", "List a target's program and libraries",
     modules_params, modules_result, .run = run_modules},
    {"backtrace", "Give the stacks of a target's threads",
     backtrace_params, backtrace_result, .run = run_backtrace, .may_be_large = true},
    {"unwind", "Give a stack from the client's own registers and memory",
     unwind_params, unwind_result, .run = run_unwind},
    {"evaluate", "Give the value of a variable, or of a path from one",
     evaluate_params, value_result, .run = run_evaluate},
    {"profile", "Sample the stacks of a running target",
     profile_params, profile_result, .run = run_profile},
    {"interrupt", "Halt a target",
     target_params, stop_result, .run = run_interrupt},
    {"resume", "Let a target run until it crashes",
     resume_params, stop_result, .run = run_resume, .awaits_stop = true},
    {"step", "Run one instruction or one line, or to the end of a function",
     step_params, stop_result, .run = run_step, .awaits_stop = true},
    {"readMemory", "Read a target's memory",
     read_memory_params, memory_result, .run = run_read_memory},
    {"stats", "Tell what a target has cost so far",
     target_params, stats_result, .run = run_stats},
    {"rpc.discover", "Describe the methods, in OpenRPC",
     no_params, discover_result, .run = run_discover, .never_waits = true},
    {"$/cancelRequest", "Cancel a request",
     cancel_params, empty_result, .run = run_cancel, .never_waits = true},
    {0},
};
/* clang-format on */

static json_t *run_discover(const struct call *call, struct error *error)
{
    (void)call, (void)error;
    return discover_document(methods);
}

const struct rpc_method *method_find(const char *name, struct error *error)
{
    for (const struct rpc_method *method = methods; method->name; method++) {
        if (strcmp(method->name, name) == 0)
            return method;
    }
    char known[384];
    size_t used = 0;
    for (const struct rpc_method *method = methods; method->name && used < sizeof known; method++)
        used += (size_t)snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "",
                                 method->name);
    error_set(error, ERROR_UNSUPPORTED, "unknown method '%.64s'; expected one of %s", name, known);
    return NULL;
}

bool method_accepts(const struct rpc_method *method, json_t *params, struct error *error)
{
    /* An empty list is how some libraries say that there are none. */
    if (json_array_size(params) > 0)
        return error_set(error, ERROR_INVALID_PARAMS,
                         "parameters go by name; make 'params' an object, not a list");
    return params_check_names(method->params, params, error) &&
           params_check(method->params, params, error);
}

bool method_takes_target(const struct rpc_method *method)
{
    for (const struct param *param = method->params; param->name; param++) {
        if (strcmp(param->name, "target") == 0)
            return true;
    }
    return false;
}
