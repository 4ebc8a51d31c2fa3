/* The list of threads, from qXfer:threads or else from qfThreadInfo. */
#ifndef RSP_THREADS_H
#define RSP_THREADS_H

#include "rsp/transfer.h"

enum { RSP_ONLY_THREAD = 1 };

/* Starts out zeroed. */
struct rsp_threads {
    int64_t process; /* nonzero once the stub has used the multiprocess form of ids */
    bool has_none;   /* the stub knows nothing of threads */

    struct buffer list; /* of struct rsp_thread */
    int64_t highest;    /* of those that the stub has listed, which mostly rise */
    /* For vCont, as ";C0b:1f": the signals that threads have stopped for, besides the one told. */
    struct buffer signal_actions;
    struct rsp_transfer transfer;
    bool wanted;    /* the next part of the plain list */
    size_t replies; /* since qfThreadInfo */
    bool complete;
    bool wants_names, has_names;
};

struct rsp_thread_text {
    char text[40];
};

/* The id in the form that the stub uses. */
struct rsp_thread_text rsp_spell_thread(const struct rsp_client *client, int64_t thread);

/* The id under which the stub finds the process in /proc; 0 if it names no processes. */
int64_t rsp_id_in_proc(const struct rsp_client *client);

/* Finds out which thread is meant by a stop reply that names none. */
bool rsp_ask_current_thread(struct rsp_client *client, int64_t *thread, struct rsp_error *error);

/* Whether the thread is in the list, as far as that has been read. */
bool rsp_threads_lists(const struct rsp_threads *threads, int64_t id);

/* Fetches the list, with the names. `count` may be NULL. */
bool rsp_threads_read(struct rsp_client *client, size_t *count, struct rsp_error *error);

/* A reply to qsThreadInfo that was lost cannot be asked for again, so the list starts anew. */
void rsp_threads_restart(struct rsp_threads *threads);
void rsp_threads_plan(struct rsp_client *client, struct rsp_batch *batch);
void rsp_threads_drop_wishes(struct rsp_threads *threads);
void rsp_threads_forget(struct rsp_threads *threads);

#endif
