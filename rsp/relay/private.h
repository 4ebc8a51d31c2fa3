/* The inside of the relay, and its hooks for the rest of the client. */
#ifndef RSP_RELAY_PRIVATE_H
#define RSP_RELAY_PRIVATE_H

#include "rsp/ledger.h"
#include "rsp/relay/relay.h"

enum { RSP_SELECTION_SIZE = 48 };

/* Starts out zeroed. */
struct rsp_relay {
    bool active;
    struct rsp_peer *peer; /* NULL once the debugger has gone */
    enum rsp_effect effect;
    bool knows_processes, knows_swbreak, knows_hwbreak; /* from its qSupported */
    bool catches_syscalls;
    bool takes_output;

    /* Its Hg and Hc packets, or "". The first holds while the stub has heard from nobody else. */
    char selection[RSP_SELECTION_SIZE], run_selection[RSP_SELECTION_SIZE];
    uint64_t packets_seen;
    unsigned strays_seen;
    size_t threads_listed;

    struct buffer command; /* to send at the next resume, or empty for `again` */
    struct buffer again;   /* its last command, less what must happen only once */
    bool steps, awaits_stop, awaits_file;
    struct buffer stop_reply;           /* the stub's last, or empty */
    char stop_signal[3], its_signal[3]; /* in the stub's digits: the last, and what `?` gives */

    struct buffer points;
    struct buffer symbol; /* the stub's open question about a symbol, or empty */
};

void rsp_relay_free(struct rsp_relay *relay);

/* Gives the command for a resume, which lasts until the next. */
bool rsp_relay_prepare_run(struct rsp_client *client, const char **command,
                           struct rsp_error *error);
/* Someone else has let the target run, so that is what is taken up again after a halt. */
bool rsp_relay_note_resumed(struct rsp_client *client, struct rsp_error *error);
void rsp_relay_note_stop(struct rsp_relay *relay, struct rsp_packet reply);
/* False if there is no debugger to take it. Otherwise the target now counts as stopped. */
bool rsp_relay_pass_file_request(struct rsp_client *client, struct rsp_packet request);
bool rsp_relay_point_at(const struct rsp_client *client, size_t index, struct rsp_point *point);
/* Puts back, in bytes just read, what the debugger's breakpoints have replaced. */
void rsp_relay_uncover(const struct rsp_relay *relay, uint64_t address, uint8_t *bytes,
                       size_t size);

/* Answers one of the debugger's packets, unless it fails. */
typedef bool rsp_service(struct rsp_client *client, struct rsp_packet request,
                         struct rsp_error *error);

/* In forward.c. */
rsp_service rsp_relay_read, rsp_relay_act, rsp_relay_write, rsp_relay_name_program,
    rsp_relay_read_memory, rsp_relay_run_monitor, rsp_relay_look_up;
/* Sends a request once, for the debugger's thread. The reply lasts as that of rsp_ask() does. */
bool rsp_relay_ask(struct rsp_client *client, struct rsp_packet request, struct rsp_packet *reply,
                   struct rsp_error *error);
/* These two are always true. */
bool rsp_relay_answer(struct rsp_client *client, const char *text);
bool rsp_relay_pass_on(struct rsp_client *client, struct rsp_packet reply);
/* Sends and frees a reply that was built in a buffer, `complete` unless memory ran out. */
bool rsp_relay_answer_with(struct rsp_client *client, struct buffer *reply, bool complete,
                           struct rsp_error *error);
/* Tells the stub that the symbols it asks for are unknown, until it stops asking. */
bool rsp_relay_decline_symbols(struct rsp_client *client, struct rsp_error *error);

/* In features.c. */
rsp_service rsp_relay_negotiate, rsp_relay_stop_acks, rsp_relay_pass_signals,
    rsp_relay_catch_syscalls;
bool rsp_relay_clear_settings(struct rsp_client *client, struct rsp_error *error);

/* In threads.c. */
rsp_service rsp_relay_select, rsp_relay_name_current, rsp_relay_list_threads;
/* The Hc packet that lets all threads run. */
const char *rsp_relay_unconfine(const struct rsp_client *client);
/* A stop reply selects its thread. */
void rsp_relay_select_stopped(struct rsp_client *client);
bool rsp_relay_restore_selection(struct rsp_client *client, struct rsp_error *error);
void rsp_relay_note_heard(struct rsp_client *client);
/* Appends an id in the form that the debugger knows. False when out of memory. */
bool rsp_relay_add_thread(const struct rsp_client *client, struct buffer *text, int64_t thread);

/* In points.c. */
rsp_service rsp_relay_insert_point, rsp_relay_remove_point;
bool rsp_relay_clear_points(struct rsp_client *client, struct rsp_error *error);

/* In run.c. */
rsp_service rsp_relay_resume, rsp_relay_answer_file, rsp_relay_tell_stop;

#endif
