/* What the files of the adapter share. Requests and changes of state take turns, in the order of
 * their arrival, so a response always precedes the events that it causes. */
#ifndef SERVER_DAP_SESSION_H
#define SERVER_DAP_SESSION_H

#include "server/dap/console.h"
#include "server/dap/frame.h"
#include "server/dap/peer.h"
#include "server/launch/launch.h"
#include "server/rpc/params.h"

struct session {
    struct peer peer;
    const struct attach_options *defaults;
    struct origin origin;

    struct task_lock turn;
    struct job *jobs;
    struct wait_queue job_ended;

    struct target *target; /* once attached or launched; a reference */
    struct launch *launch; /* NULL once the program has ended */
    struct console console;
    bool configured, stops_on_entry, told_running, ended;
    int64_t stopped_thread; /* as the editor was last told */

    json_t *breakpoints;          /* as the editor was last told of them */
    json_t *places;               /* as the editor asked for them */
    json_int_t stale_breakpoints; /* ids of earlier lists, which are not used again */
    json_t *threads;              /* as last seen, for while the target runs */
    json_t *frames;          /* of this stop: [thread, level] for each id that was handed out */
    json_t *frame_ids;       /* the reverse */
    json_int_t stale_frames; /* ids of earlier stops */
    json_t *warned;          /* its keys are the warnings that were shown */
};

/* In jobs.c. */

/* It borrows `data`. */
typedef void job_body(struct session *session, json_t *data);

/* Runs `body` in a task of its own, in its turn if `takes_turn`. Takes over `data`, of which NULL
 * counts as out of memory. A job that is cancelled before its turn runs without one, and must then
 * leave the session alone. */
bool job_start(struct session *session, job_body *body, json_t *data, bool takes_turn);
size_t jobs_count(const struct session *session);
/* Gives the jobs this long, cancels those that are left, and waits for them. */
void jobs_end(struct session *session, double seconds);

/* In requests.c. */

/* Gives the response's body, or NULL. Running out of memory need not be put in `error`. The
 * arguments have been checked, and may be NULL. */
typedef json_t *handler(struct session *session, json_t *arguments, struct error *error);

job_body request_serve;

/* In lifetime.c. */

extern const struct param initialize_arguments[], launch_arguments[];
handler dap_initialize, dap_attach, dap_launch, dap_configuration_done;
/* Ends a launched program, or lets an attached target go. No job may be left. */
bool session_let_go(struct session *session, bool stay, struct error *error);

/* In running.c. */

handler dap_continue, dap_pause, dap_step;
/* Stops on entry or runs, once there is a target and the editor has sent its settings. */
job_body session_begin;
/* For targets_watch(). */
void session_on_change(void *context, const struct stop *stop);

/* In breakpoints.c. */

extern const struct param function_breakpoint_arguments[];
handler dap_set_function_breakpoints, dap_set_line_breakpoints;
/* Looks again for the functions that were not found yet, and tells the editor what changed. */
void breakpoints_review(struct session *session);

/* In stacks.c. */

handler dap_threads, dap_stack_trace, dap_scopes, dap_variables, dap_exception_info;
void frames_forget(struct session *session);
/* Shows those warnings that are new. */
void session_warn(struct session *session, const struct warnings *warnings);

/* In memory.c. */

handler dap_modules, dap_read_memory;

#endif
