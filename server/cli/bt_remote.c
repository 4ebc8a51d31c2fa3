#include "server/cli/bt.h"

#include "server/base/json.h"
#include "server/cli/remote.h"
#include "server/cli/reply.h"
#include "server/cli/save.h"
#include "server/loop/task.h"

static json_t *places_of(const struct options *options)
{
    json_t *list = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < options->until.count; i++)
        complete = json_push(list, json_text(options->until.words[i]));
    return json_finish(list, complete);
}

static json_t *resume_params(const struct options *options)
{
    json_int_t timeout_ms = (json_int_t)ceil(options->timeout * 1000);
    json_t *params = json_pack("{sb sb sb}", "wait", true, "skipPrologue",
                               bt_shows_variables(options), "faults", options->run_first);
    return json_finish(
        params, json_put(params, "until", places_of(options)) &&
                    (!timeout_ms || json_put(params, "timeoutMs", json_integer(timeout_ms))));
}

static bool put_value_params(json_t *params, const struct options *options)
{
    json_t *print = options->print.count ? json_array() : NULL;
    bool complete = !options->print.count || json_put(params, "print", print);
    for (size_t i = 0; complete && i < options->print.count; i++)
        complete = json_push(print, json_text(options->print.words[i]));
    return complete && (!options->arguments || json_put(params, "arguments", json_true())) &&
           (!options->locals || json_put(params, "locals", json_true()));
}

static json_t *backtrace_params(const struct options *options)
{
    json_t *params = json_pack("{sb}", "registers", options->registers);
    params = json_finish(params, put_value_params(params, options));
    params = json_finish(params, !options->save || json_put(params, "snapshot", json_true()));
    params = json_finish(params, !options_for_backtrace(options).follows_overflow ||
                                     json_put(params, "followOverflow", json_true()));
    return remote_walk_params(params, options);
}

static bool reach_stop(struct remote *remote, const struct options *options, bool *timed_out,
                       struct error *error)
{
    if (!bt_runs_first(options))
        return !options->stay || remote_tell(remote, "interrupt", error);
    bt_warn_before_run(options, remote->cannot_interrupt);
    json_t *stop = remote_call(remote, "resume", resume_params(options), error);
    *timed_out = json_text_is(stop, "reason", "timeout");
    json_decref(stop);
    return stop != NULL;
}

/* Leaves a target that others use as we found it. If we gave up waiting, it is still running, and
 * any stop removes our breakpoint. */
static bool restore_state(struct remote *remote, const struct options *options, bool stopped,
                          struct error *error)
{
    if (!stopped && !remote_tell(remote, "interrupt", error) && !remote->client.gave_up)
        return false;
    return !(remote->was_running || options->resume) || options->stay ||
           remote_tell(remote, "resume", error) || error->kind == ERROR_EXITED;
}

static bool ask_for_backtrace(struct remote *remote, const struct options *options,
                              struct bt_results *results, struct error *error)
{
    if (!(results->reply = remote_call(remote, "backtrace", backtrace_params(options), error)))
        return false;
    return options->json || (results->backtrace = backtrace_from_reply(results->reply)) ||
           error_no_memory(error);
}

bool bt_ask_server(const struct options *options, struct bt_results *results, struct error *error)
{
    struct remote remote;
    if (!remote_open(options, &remote, error))
        return false;
    bool stopped = reach_stop(&remote, options, &results->timed_out, error);
    /* The server refuses to resume what a debugger controls, and then we have changed nothing. */
    bool has_run = bt_runs_first(options) && (stopped || error->kind != ERROR_BUSY);
    bool answered = stopped && ask_for_backtrace(&remote, options, results, error);

    struct error later_error, *leaving_error = answered ? error : &later_error;
    task_shield();
    if (options->stats)
        results->figures = remote_figures(&remote);
    /* A place that does not exist is refused before anything runs. */
    results->stays_paused = remote.was_found_halted && !options->stay && !options->resume &&
                            (!has_run || (!stopped && error->kind == ERROR_NO_SYMBOL));
    bool left = remote.ours ? remote_detach(&remote, options->stay || results->stays_paused,
                                            &results->leaving_warnings, leaving_error)
                            : !(has_run || options->resume) ||
                                  restore_state(&remote, options, stopped, leaving_error);
    task_unshield();
    results->is_unsaved =
        results->reply && !save_result(options, results->reply, &results->save_error);
    return answered && left;
}
