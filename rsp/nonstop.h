/* Runs a process behind gdbserver without ever sending it an interrupt. gdbserver
 * turns one into a SIGINT for the group that has the process's id: if the process leads no group
 * nothing stops, and if it does, the other members are hit too.
 *
 * In non-stop mode the stub takes requests during a run, and back in all-stop mode `?` halts every
 * thread. So the stub is in non-stop mode only while the process runs. Threads that stop at the
 * same time are reported one by one, as in all-stop mode. */
#ifndef RSP_NONSTOP_H
#define RSP_NONSTOP_H

#include "rsp/batch.h"

/* Starts out zeroed. */
struct rsp_nonstop {
    bool is_used;
    bool has_run;
    bool has_taken_over; /* the signals that an earlier client has left */
    bool has_run_errand; /* a thread has stopped for a child's sake in this run */
    bool has_queue;      /* the stub may hold stops that we have yet to ask for */
    bool was_notified;   /* of anything, in this run */
    /* The stub loses track of a SIGSTOP of its own when a signal meets its attach, or an exec a
     * halt, and reports it as the program's. */
    bool owes_sigstop;
    bool is_due;            /* this run is only to bring up a stop of the backlog */
    const char *command;    /* while it is being sent */
    int withheld_signal;    /* from `D`, or 0 */
    int64_t stepped_thread; /* in this run, or 0 */
    /* Stop replies that are yet to be reported, each with its NUL. Their threads stay halted. */
    struct buffer backlog;
    struct buffer halt;  /* the last reply to `?` */
    struct buffer auxv;  /* as last read; nothing else shows an exec that the stub keeps back */
    bool is_new_program; /* it differed from the one before */
};

void rsp_nonstop_free(struct rsp_nonstop *nonstop);

/* For connecting: ahead of `?`, and behind it. */
void rsp_nonstop_plan_reset(struct rsp_client *client, struct rsp_batch *batch);
void rsp_nonstop_plan_parting_signals(struct rsp_client *client, struct rsp_batch *batch);

/* Keeps gdbserver's `D` from passing on that signal, in either mode. */
bool rsp_withhold_at_detach(struct rsp_client *client, int signal, struct rsp_error *error);

/* A backlog ends with its connection, and `?` repeats only one stop. So before the first run, this
 * asks every thread for the signal that it has stopped for, where a client may have left some. */
bool rsp_nonstop_take_over(struct rsp_client *client, struct rsp_error *error);
/* For leaving the process halted: lets the next client know that it has to. */
bool rsp_nonstop_hand_over(struct rsp_client *client, struct rsp_error *error);

/* Takes any command that resumes. */
bool rsp_nonstop_launch(struct rsp_client *client, const char *command, struct rsp_error *error);

/* Lets one thread of a halted process run for a short while, or until it stops. A launch must
 * follow. */
bool rsp_nonstop_run_alone(struct rsp_client *client, int64_t thread, struct rsp_error *error);

/* Without a notification in time, it succeeds all the same. */
bool rsp_nonstop_await_notice(struct rsp_client *client, struct rsp_deadline *deadline,
                              struct rsp_error *error);

/* During a run: makes sure that the stub has got round to the stops that so many threads had
 * pending. It deals with one between two requests, and a signal that it passes on takes a turn too.
 */
bool rsp_nonstop_draw_out(struct rsp_client *client, size_t threads, struct rsp_error *error);

/* Ends the run and takes in its stop, if a thread stops within `seconds` or an interrupt is wanted.
 * That one is told as a SIGINT, though the process gets no signal. */
bool rsp_nonstop_await(struct rsp_client *client, double seconds, struct rsp_error *error);

#endif
