/* The registers of one stop, from the stop reply, from `g`, or else from `p`. */
#ifndef RSP_REGISTERS_H
#define RSP_REGISTERS_H

#include "rsp/clusters.h"
#include "rsp/monitor_registers.h"

#define RSP_SIGNAL_INFO_REQUEST "qXfer:siginfo:read::0,20"

enum { RSP_THREAD_BUCKETS = 256 };

/* Starts out zeroed. All that it points to lies in the stop's arena. */
struct rsp_registers {
    struct rsp_bank *banks[RSP_THREAD_BUCKETS];
    struct rsp_bank *wishes, *last_wish;
    struct rsp_bank *selected; /* the stub's thread for `g` and `p`; NULL if we cannot be sure */
    struct rsp_bank *reader;   /* the one that memory is to be read through, or NULL for any */
    unsigned stray_stops;      /* their count when it was selected: each selects its own thread */
    bool lacks_p;
    struct rsp_monitor_registers of_monitor;
};

/* These two give false when out of memory. */
bool rsp_registers_note_selected(struct rsp_client *client, int64_t thread);
bool rsp_registers_note_value(struct rsp_client *client, int64_t thread, uint64_t number,
                              const char *hex, size_t digits);

/* The thread's whole `g` reply, given only while a `G` would go to that thread. */
enum rsp_datum rsp_registers_peek_selected_block(struct rsp_client *client, int64_t thread,
                                                 struct rsp_bytes *block);

void rsp_registers_doubt_selection(struct rsp_registers *registers);
/* Where there are several clusters, makes the requests that follow go to this one. */
void rsp_registers_plan_reader(struct rsp_client *client, const struct rsp_cluster *cluster,
                               struct rsp_batch *batch);
/* For behind a `?` in the same batch, whose reply is yet to tell which thread has stopped. */
void rsp_registers_plan_stopped(struct rsp_batch *batch);
void rsp_registers_plan(struct rsp_client *client, struct rsp_batch *batch);
void rsp_registers_drop_wishes(struct rsp_registers *registers);

#endif
