/* What the files of the adapter share. Requests and changes of state take turns, in the order of
 * their arrival, so a response always precedes the events that it causes. */
#ifndef SERVER_DAP_SESSION_H
#define SERVER_DAP_SESSION_H

#include "server/dap/console.h"
#include "server/dap/frame.h"
#include "server/dap/handles.h"
#include "server/dap/peer.h"
#include "server/launch/launch.h"
#include "server/rpc/params.h"

#define FAULTS_FILTER "faults"

struct breakpoints {
    struct array list;
    int64_t last_id;
    bool are_set;    /* the target has this list */
    bool have_moved; /* and has news of it, which a job is about to pass on */
};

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
    enum task_scope tasks;
    bool configured, stops_on_entry, ignores_faults, told_running, ended;
    int64_t stopped_thread; /* as the editor was last told */
    size_t handler_frames;  /* how many of its frames lie above the fault that stopped it */

    struct breakpoints breakpoints;
    struct thread_listing threads; /* as last seen */
    struct handles handles;
    json_t *warned; /* its keys are the warnings that were shown */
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

handler dap_continue, dap_pause, dap_next, dap_step_in, dap_step_out, dap_set_exception_breakpoints;
/* Stops on entry or runs, once there is a target and the editor has sent its settings. */
job_body session_begin;
/* For targets_watch(). */
void session_on_change(void *context, const struct stop *stop);

/* In stops.c. */

handler dap_exception_info;
void session_tell_stop(struct session *session, const struct stop *stop);

/* In breakpoints.c. */

handler dap_set_line_breakpoints, dap_set_function_breakpoints, dap_set_instruction_breakpoints;
/* Hands them to the target if it lacks them, and tells the editor what has changed. */
void breakpoints_review(struct session *session);
/* For target_watch_breakpoints(). */
void breakpoints_on_change(void *context);
/* Puts the reason and the ids into the event of a stop at one. False when out of memory. */
bool breakpoints_put_hits(const struct session *session, json_t *event);
void breakpoints_free(struct breakpoints *breakpoints);

/* In threads.c. */

handler dap_threads;
bool threads_refresh(struct session *session, struct error *error);
/* These map between the stub's threads and the editor's, as of the last refresh. */
int64_t thread_on_processor(const struct session *session, int64_t processor);
bool processor_of_thread(const struct session *session, int64_t *thread, struct error *error);

/* In stacks.c. */

handler dap_stack_trace;
/* It has just that thread, and is the caller's. */
struct backtrace *session_backtrace(struct session *session, int64_t thread,
                                    struct backtrace_options options, struct error *error);
/* Shows those warnings that are new. */
void session_warn(struct session *session, const struct warnings *warnings);

/* In variables.c. */

handler dap_scopes, dap_variables, dap_evaluate;

/* In memory.c. */

handler dap_modules, dap_read_memory;

#endif
