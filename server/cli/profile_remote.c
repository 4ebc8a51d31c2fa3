/* The server samples, a slice at a time, and the slices add up here. So there is progress to show,
 * a lost server costs one slice, and a lost client leaves nothing behind. */
#include "server/cli/profile.h"

#include "server/base/json.h"
#include "server/cli/remote.h"
#include "server/cli/reply.h"
#include "server/cli/report.h"
#include "server/loop/task.h"

static json_t *slice_params(const struct options *options, double seconds)
{
    json_t *params = json_wrap("durationMs", json_integer((json_int_t)ceil(seconds * 1e3)));
    params = json_finish(params,
                         !options->rate || json_put(params, "rate", json_integer(options->rate)));
    return remote_walk_params(params, options);
}

static bool take_slice(struct remote *remote, json_t *params, struct profile *profile,
                       struct error *error)
{
    task_shield(); /* so that Ctrl-C keeps this slice too */
    json_t *result = remote_call(remote, "profile", params, error);
    task_unshield();
    struct stop stop = stop_from_reply(result);
    bool going = result && profile_merge(profile, result, error) &&
                 (stop.state == TARGET_RUNNING || profile_explain_end(&stop, error));
    json_decref(result);
    return going && (!task_cancelled() || error_cancelled(error));
}

static bool sample(struct remote *remote, const struct options *options, struct profile *profile,
                   struct error *error)
{
    if (remote->ours && !remote_tell(remote, "resume", error))
        return false;
    for (double seconds; (seconds = profile_next_slice(options, &profile->totals)) > 0;) {
        if (!take_slice(remote, slice_params(options, seconds), profile, error))
            return false;
        profile_show_progress(&profile->totals);
    }
    return true;
}

static void leave(struct remote *remote, const struct options *options)
{
    struct error error;
    if (!remote->ours && !options->stay)
        return;
    struct warnings warnings = {0};
    if (!(remote->ours ? remote_detach(remote, options->stay, &warnings, &error)
                       : remote_tell(remote, "interrupt", &error)))
        report("warning: %s", error.message);
    warnings_print(&warnings);
    warnings_clear(&warnings);
}

bool profile_ask_server(const struct options *options, struct profile *profile,
                        struct figures *figures, struct error *error)
{
    struct remote remote;
    if (!remote_open(options, &remote, error))
        return false;
    bool done = sample(&remote, options, profile, error);
    profile_settle(profile);
    profile_show_progress(NULL);
    task_shield();
    if (options->stats)
        *figures = remote_figures(&remote);
    leave(&remote, options);
    task_unshield();
    return done;
}
