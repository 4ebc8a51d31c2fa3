#include "server/cli/bt.h"

#include "server/cli/commands.h"
#include "server/cli/operands.h"
#include "server/cli/output.h"
#include "server/cli/reply.h"
#include "server/cli/save.h"
#include "server/loop/pool.h"
#include "server/loop/task.h"

#include <unistd.h>

void bt_warn_before_run(const struct options *options, bool cannot_interrupt)
{
    if (options->until.count && cannot_interrupt)
        report("warning: qemu-user cannot be interrupted, so if this command is ended or times out "
               "before %s is reached, the breakpoint stays and the program dies there",
               options->until.count > 1 ? "a place" : options->until.words[0]);
}

static struct stacks *run_and_collect(struct target *target, const struct options *options,
                                      bool *timed_out, struct error *error)
{
    if (bt_runs_first(options)) {
        struct resume_options resume = {.until = options->until.words,
                                        .until_count = options->until.count,
                                        .skips_prologue = bt_shows_variables(options),
                                        .faults = options->run_first,
                                        .wait = true,
                                        .timeout = options->timeout};
        struct stop stop;
        bt_warn_before_run(options, !target_can_be_interrupted(target));
        target_expect_stacks(target);
        if (!target_resume(target, &resume, &stop, error))
            return NULL;
        *timed_out = stop.reason == STOP_TIMEOUT;
    }
    struct backtrace_options wanted = options_for_backtrace(options);
    wanted.main_suffices = !options->json; /* text ends there */
    return target_collect(target, &wanted, error);
}

/* Frames are named only after the target runs again, so that it is halted briefly. */
static bool take_stacks(const struct options *options, double deadline, struct bt_results *results,
                        struct error *error)
{
    struct target *target = operands_attach(options, deadline, true, error);
    if (!target)
        return false;
    struct stacks *stacks = run_and_collect(target, options, &results->timed_out, error);
    struct error later_error;
    enum leaving leaving =
        options->stay || options->resume ? leaving_for(options->stay) : LEAVE_AS_FOUND;
    results->stays_paused = leaving == LEAVE_AS_FOUND && target_was_found_halted(target);
    bool left =
        target_detach(target, leaving, &results->leaving_warnings, stacks ? error : &later_error);
    results->figures = (struct figures){options->stats, target_stats(target)};
    target_release(target);
    results->is_unsaved = stacks && !save_stacks(options, stacks, &results->save_error);
    if (stacks)
        results->backtrace = stacks_name(stacks, error);
    results->stacks = stacks;
    return results->backtrace && left;
}

/* Where there is no run to bound, --timeout bounds the wait for the stub. */
static bool ask_stub(const struct options *options, struct bt_results *results, struct error *error)
{
    double deadline =
        options->timeout > 0 && !bt_runs_first(options) ? task_now() + options->timeout : 0;
    pool_forgo();
    if (take_stacks(options, deadline, results, error))
        return true;
    if (deadline > 0 && task_now() >= deadline && error->kind == ERROR_DISCONNECTED)
        error_set(
            error, ERROR_TIMEOUT,
            "%s did not answer within the --timeout of %g s; check that it is a GDB stub, and "
            "that no other debugger holds it",
            options->operands.words[0], options->timeout);
    return false;
}

static bool print_results(const struct output *output, const struct options *options,
                          const struct bt_results *results, struct error *error)
{
    if (results->timed_out && !options->json)
        report("interrupted the target after %g s", options->timeout);
    if (!(results->backtrace ? output_backtrace(output, results->backtrace, options, error)
                             : output_json(output, results->reply, error)))
        return false;
    struct stop stop =
        results->backtrace ? results->backtrace->stop : stop_from_reply(results->reply);
    if (*stop.place && options->until.count > 1 && !options->json)
        report("reached %s", stop.place);
    if (stop.state != TARGET_EXITED)
        return true;
    if (*stop.signal)
        return error_set(error, ERROR_EXITED,
                         "the program was killed by %s, so there is no stack; --until FUNCTION "
                         "stops it earlier",
                         stop.signal);
    return error_set(error, ERROR_EXITED,
                     "the program exited with status %d, so there is no stack; --until FUNCTION "
                     "stops it earlier",
                     stop.exit_code);
}

int command_bt(const struct options *options)
{
    if (options->operands.count == 0 && !options->socket) {
        report("ENDPOINT is missing; see 'farstack bt --help'");
        return STATUS_USAGE;
    }
    if (options->stay && options->resume) {
        report("--stay leaves the target halted and --resume lets it run; give one of them");
        return STATUS_USAGE;
    }
    struct output output = output_of(options, STDOUT_FILENO);
    struct error error;
    if (!output_check(&output, &error) || !save_check(options, &error))
        return command_failed(&error);

    struct bt_results results = {0};
    bool done = (options->socket ? bt_ask_server : ask_stub)(options, &results, &error);
    bool has_result = results.backtrace || (options->json && results.reply);
    if (has_result && !print_results(&output, options, &results, &error))
        done = false;
    if (results.stays_paused && !options->json)
        report("the machine was found halted, and stays so; --resume lets it run");
    warnings_print(&results.leaving_warnings);
    report_figures(&results.figures);
    backtrace_free(results.backtrace);
    stacks_free(results.stacks);
    json_decref(results.reply);
    warnings_clear(&results.leaving_warnings);
    if (done && results.is_unsaved)
        return command_failed(&results.save_error);
    if (results.is_unsaved)
        report_error(&results.save_error);
    return done ? STATUS_DONE : command_failed(&error);
}
