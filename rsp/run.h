/* The state of run control. */
#ifndef RSP_RUN_H
#define RSP_RUN_H

#include "rsp/crowd.h"
#include "rsp/ledger.h"
#include "rsp/wire.h"

enum { RSP_LAST_SIGNAL = 78 };

/* The answer to a file request, whatever it asks for. */
#define RSP_NO_SUCH_FILE "F-1,2"

/* Starts out zeroed. */
struct rsp_run {
    bool running;
    struct rsp_stop stop; /* the last; its thread is 0 until it is known */
    bool is_nameless;     /* the stub could not tell of it, so its thread is just any */
    bool stepping;        /* how the target was last resumed, and for which thread */
    int64_t thread;
    bool interrupted; /* we have asked this run to stop */
    bool is_errand; /* the last stop was only an errand, as for a child, and nobody is told of it */
    /* lldb-server halts each thread with a SIGSTOP. That stays pending in one that stops for a
     * reason of its own just then, and would stop the process once it is left. */
    bool may_owe_sigstop;
    /* So does that of its attach, if another signal comes first. The first run shows it at once. */
    bool has_run;
    struct rsp_deadline attach_sigstop;
    bool is_confined; /* Hc has picked one thread */
    bool passes_signals;
    bool passes_crashes; /* too, once the stub has been told anew */
    enum { RSP_VCONT_UNKNOWN, RSP_VCONT_PRESENT, RSP_VCONT_ABSENT } vcont;
    struct rsp_crowd crowd;
    struct buffer breakpoints;
    struct buffer ghosts; /* those that the stub could not remove, since their code had gone */
    struct buffer doubted_points; /* of which the stub may hold any number */
    bool has_had_points; /* breakpoints or watchpoints: ours, a debugger's or an earlier client's */
};

/* What a packet for which rsp_is_stop() holds says. The thread is 0 if it names none. */
struct rsp_stop rsp_read_stop(struct rsp_client *client, const char *reply);
/* Whether such a packet tells of a breakpoint or a watchpoint. */
bool rsp_tells_of_point(const char *reply);
/* Takes in such a packet. It sends nothing. */
bool rsp_take_stop(struct rsp_client *client, struct rsp_packet reply, struct rsp_error *error);
/* Gives the last stop, asking for its thread if the stub has not named it. */
bool rsp_complete_stop(struct rsp_client *client, struct rsp_stop *stop, struct rsp_error *error);

/* In sender.c. Whether the stub has sent the signal that the selected thread has stopped for, as
 * for a debugger's interrupt. Where nothing tells, it has. */
bool rsp_is_stubs_signal(struct rsp_client *client, int signal, bool *is_stubs,
                         struct rsp_error *error);
/* Clears the signal of the opening's stop if it was never the program's. */
bool rsp_judge_first_stop(struct rsp_client *client, struct rsp_error *error);

/* In breakpoints.c. Lists ours and then a debugger's; false past the last. */
bool rsp_point_at(const struct rsp_client *client, size_t index, struct rsp_point *point);
/* Sends the Z or z packet, unless the point is lifted. It does not list the point. */
bool rsp_ask_for_point(struct rsp_client *client, bool sets, struct rsp_point point,
                       struct rsp_error *error);
/* Call it before the target runs or is left. */
bool rsp_remove_doubted_points(struct rsp_client *client, struct rsp_error *error);
/* Whether a request failed because the stub would not do it, on a link that works. */
bool rsp_is_refusal(const struct rsp_error *error);
/* Takes all software breakpoints out of the process, or puts them back. They stay listed. */
bool rsp_lift_points(struct rsp_client *client, bool lifted, struct rsp_error *error);
bool rsp_point_is_lifted(const struct rsp_client *client, struct rsp_point point);

/* Between GDB's numbers and the stub's. One that the stub lacks becomes 0. */
int rsp_signal_from_stub(const struct rsp_client *client, uint8_t number);
uint8_t rsp_signal_for_stub(const struct rsp_client *client, int signal);

/* Tells the stub which signals need not stop the target, unless it knows or cannot be told. */
void rsp_plan_passing_signals(struct rsp_client *client, struct rsp_batch *batch);

#endif
