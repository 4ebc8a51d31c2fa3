/* How kinds of stub differ, beyond what they announce. A field left zero is the careful choice. */
#ifndef RSP_QUIRKS_H
#define RSP_QUIRKS_H

#include "rsp/client.h"

struct rsp_quirks {
    /* Items that the reply to qSupported must and must not have, with spaces between. */
    const char *announces, *lacks;
    struct rsp_traits traits;
    bool is_emulator;           /* so a breakpoint is no write */
    bool has_clusters;          /* see rsp/clusters.h */
    bool pipelines_with_acks;   /* it never waits for an ack */
    bool pipelines_negotiation; /* requests may follow QStartNoAckMode before its reply is in */
    bool threads_share_link; /* each thread that stops serves it, and they compete for its bytes */
    bool fills_packets;      /* data may take up all of PacketSize, with the frame on top */
    bool maps_whole_pages;   /* where a page fails, so does every part of it */
    bool only_core_in_g;     /* `g` holds just the first file of the description */
    bool selects_stopped_thread; /* a stop reply does the work of Hg */
    bool has_vcont;              /* no need to ask */
    bool needs_vcont;            /* after `c`, it may swallow the program's own traps for ever */
    bool steps_need_default;     /* a vCont with no action for the other threads is fatal to it */
    bool trap_precedes_us; /* its own halt is a SIGINT, so at a SIGTRAP the target was halted */
    bool copies_points;    /* see rsp/children.h */
    bool keeps_points;     /* see rsp/ledger.h */
    bool keeps_traps;      /* see `may_be_late` of a stop */
    bool interrupts_group; /* see rsp/nonstop.h */
    bool detach_delivers;  /* `D` passes on the signal of the last stop */
    bool loses_leader; /* it forgets a process's first thread if that ends, and then `D` crashes it
                        */
    bool leaves_by_hang_up;   /* only that turns the stub off; see rsp/detach.c */
    bool ends_at_hang_up;     /* unless `D` came first, and the target then runs */
    bool stays_halted;        /* `D` does not resume the target */
    bool detach_is_final;     /* after `D` it crashes at `?`, unless a new connection comes first */
    bool zeroes_failures;     /* a read that fails gives zeros */
    bool wants_symbols;       /* qSymbol turns the tasks of an RTOS into threads */
    bool has_own_signals;     /* it numbers them as Linux does, and interrupts with SIGSTOP */
    bool passes_in_steps;     /* signals too, so a step may end in a handler unannounced */
    bool has_stop_info;       /* only qThreadStopInfo names a thread */
    bool may_be_probe;        /* "no program" may mean that it has yet to scan for a target */
    const char *task_command; /* it shows the tasks only after this, or after a run */
    const char *complaints;   /* how a failed command's lines begin, with '|' between */
    size_t largest_read;      /* 0 for as much as fits in a packet */
};

/* Never NULL: the last row takes any stub. */
const struct rsp_quirks *rsp_recognise(const char *features);

/* What QEMU announces changes from version to version, but it can be asked whether it is QEMU. */
bool rsp_may_be_new_qemu(const char *features);
const struct rsp_quirks *rsp_quirks_of_qemu(const char *features);

#endif
