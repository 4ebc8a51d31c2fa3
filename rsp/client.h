/* A client of GDB's Remote Serial Protocol: the connection and run control. What a stopped target
 * holds is in rsp/state.h.
 *
 * The client does no I/O. Bytes come and go through an rsp_link, whose owner decides how to wait.
 * One call at a time; a call that takes an rsp_error may wait, and gives false on failure. */
#ifndef RSP_CLIENT_H
#define RSP_CLIENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum rsp_arrival { RSP_ARRIVED, RSP_SILENCE, RSP_CLOSED };

struct rsp_link {
    void *context;
    /* Sends all of it, in one write if it can. False if the link is gone. */
    bool (*send)(void *context, const uint8_t *bytes, size_t size);
    /* Gives at least one byte, waiting at most `seconds`, which may be 0. */
    enum rsp_arrival (*receive)(void *context, uint8_t *bytes, size_t capacity, size_t *size,
                                double seconds);
    /* A monotonic clock, in seconds. */
    double (*now)(void *context);
    /* Optional: each packet's body, as sent or as decoded. */
    void (*log)(void *context, bool sent, const uint8_t *body, size_t size);
    /* The rate of a serial line, where bytes are slow and may be damaged or lost; otherwise 0. */
    unsigned baud;
};

enum rsp_failure {
    RSP_DISCONNECTED,
    RSP_TIMEOUT,
    RSP_PROTOCOL,    /* the stub said something that makes no sense */
    RSP_UNSUPPORTED, /* it does not know the request */
    RSP_REFUSED,     /* it answered with an error */
    RSP_NO_TARGET,   /* a probe has nothing behind it */
    RSP_LIMIT,
    RSP_NO_MEMORY,
};

struct rsp_error {
    enum rsp_failure kind;
    char message[256]; /* the cause; the caller adds the endpoint */
};

/* Signals have GDB's numbers, whatever the stub uses. */
enum { RSP_SIGINT = 2, RSP_SIGTRAP = 5, RSP_SIGSEGV = 11, RSP_SIGSTOP = 17 };

/* "SIGSEGV"; NULL for a number without a name. */
const char *rsp_signal_name(int signal);
/* SEGV, BUS, ILL, FPE, ABRT, TRAP and SYS. */
bool rsp_signal_is_crash(int signal);
/* The number that this host gives the signal, or 0. */
int rsp_signal_on_host(int signal);

/* Threads have the stub's ids, without the process. A stub that has none gets thread 1. */
struct rsp_stop {
    enum { RSP_STOPPED, RSP_EXITED, RSP_KILLED } kind;
    int signal;     /* RSP_STOPPED and RSP_KILLED */
    int exit_code;  /* RSP_EXITED */
    int64_t thread; /* RSP_STOPPED */
    bool is_exec;   /* the process has become another program, which has none of our breakpoints */
    /* It is the trap of a breakpoint or watchpoint, but perhaps of one that has been removed: the
     * stub keeps those that threads meet while it halts them, and reports them in later runs. */
    bool may_be_late;
    bool is_rewound; /* the stub has put pc back on the instruction that trapped */
};

/* What the caller must know of this kind of stub. */
struct rsp_traits {
    const char *name;       /* "qemu-user", "gdbserver", or just "the stub" */
    bool is_process;        /* a program under an operating system, rather than a machine */
    bool emulates_kernel;   /* so a stop leaves the processor as it is, as on a machine */
    bool ignores_interrupt; /* only a signal to the stub's own process stops it */
    bool stops_one_thread;  /* the others run on during a stop */
    bool runs_on_close;     /* it cannot be left halted */
    bool has_own_monitor;   /* which can resume a halted machine without a word to us */
    bool reads_physically;  /* see rsp_peek_physical() */
    bool serves_once;       /* it takes no second connection */
};

struct rsp_stats {
    uint64_t packets;     /* sent */
    uint64_t round_trips; /* times that we had to wait for the stub */
    uint64_t bytes;       /* both ways */
    uint64_t cache_hits, cache_misses;
};

struct rsp_client;

/* Copies `link`. NULL when out of memory. Freeing sends nothing. */
struct rsp_client *rsp_new(const struct rsp_link *link);
void rsp_free(struct rsp_client *client);

/* All of it may be zero. */
struct rsp_opening {
    const char *const *commands; /* for the stub's monitor */
    size_t command_count;
    /* For stubs that list the tasks of an RTOS once they know where its variables are. */
    bool (*find_symbol)(void *context, const char *name, uint64_t *address);
    void *context;
    bool stays; /* a machine whose state is not learnt is left halted, rather than resumed */
};

/* Negotiates, sends the commands, makes a probe attach, reads the core of the target description,
 * and asks why the target is stopped. If that fails, a machine that was running is let go where it
 * still can be. */
bool rsp_connect(struct rsp_client *client, const struct rsp_opening *opening,
                 struct rsp_stop *stop, struct rsp_error *error);

const struct rsp_traits *rsp_traits(const struct rsp_client *client);
const struct rsp_stats *rsp_stats(const struct rsp_client *client);

/* Whether a failure has left the connection beyond use. */
bool rsp_broken(const struct rsp_client *client);
/* Whether many requests share one round trip. */
bool rsp_pipelines(const struct rsp_client *client);

/* Whether the stub has shown that its machine was halted before we came, and it has not run since.
 */
bool rsp_was_found_halted(const struct rsp_client *client);

enum rsp_meanwhile { RSP_HAS_RESTED, RSP_HAS_CHANGED, RSP_WAS_RESUMED };

/* For a stub that `has_own_monitor`: what has become of a machine that we take to be halted. It is
 * halted afterwards in any case. A run that has ended again may show only if it `compares` the
 * registers, which the first such call of a stop just notes. It may drop what the stop has read. */
bool rsp_check_halt(struct rsp_client *client, bool compares, enum rsp_meanwhile *meanwhile,
                    struct rsp_error *error);

/* Lets the target go, all threads or one instruction of `thread`, delivering `signal` (or 0) to
 * `thread`. It forgets all that belonged to the stop, and does not wait for the next one.
 * Stubs that can are told, once, to pass on the signals that are no crash without stopping. */
bool rsp_resume(struct rsp_client *client, bool step, int64_t thread, int signal,
                struct rsp_error *error);

/* Asks a running target to stop. The stop comes through rsp_poll(). */
bool rsp_interrupt(struct rsp_client *client, struct rsp_error *error);

/* For a target that ignores rsp_interrupt(), as it does when the resume or the stop was lost. The
 * next request finds out whether that is so. */
void rsp_assume_stopped(struct rsp_client *client);

/* Takes in what the stub sends unasked, until a stop arrives or `seconds` (perhaps 0) are over.
 * Skips output and refuses file requests. On a stopped target it only notices a hang-up. */
bool rsp_poll(struct rsp_client *client, double seconds, bool *stopped, struct rsp_stop *stop,
              struct rsp_error *error);

/* Seconds after which rsp_poll() is due even if nothing has come; HUGE_VAL for never. */
double rsp_time_to_poll(const struct rsp_client *client);

/* On a board it is a hardware breakpoint, unless none is left and the stub or `is_ram` says that a
 * write there is safe. The caller steps over it and removes it; no child of a process gets it. */
bool rsp_insert_breakpoint(struct rsp_client *client, uint64_t address, unsigned kind, bool is_ram,
                           struct rsp_error *error);
bool rsp_remove_breakpoint(struct rsp_client *client, uint64_t address, struct rsp_error *error);
/* The same in a process, for one whose library may have been unloaded. */
void rsp_abandon_breakpoint(struct rsp_client *client, uint64_t address);
/* Removes the software breakpoint of an earlier client, if there is one at this address. */
bool rsp_remove_leftover(struct rsp_client *client, uint64_t address, struct rsp_error *error);
/* Whether any, ours or a debugger's, is not known to have been removed. */
bool rsp_may_have_breakpoints(const struct rsp_client *client);
/* Whether a stop can have `may_be_late`. */
bool rsp_may_trap_late(const struct rsp_client *client);
/* Whether threads have been seen that would fight for the link if they met at a breakpoint. */
bool rsp_has_crowds(const struct rsp_client *client);
/* For a stub that `stops_one_thread`: whether the last stop, a SIGTRAP at `pc`, is that of an
 * earlier run's step or breakpoint. */
bool rsp_is_stragglers_trap(struct rsp_client *client, uint64_t pc);

/* These two end the use of the connection, which the caller then closes. */

/* Leaves a stopped target running, in whatever way this stub needs, with `signal` (or 0) delivered
 * to `thread`. With `*must_return` it is still halted, and a new client has to connect and do this
 * again. */
bool rsp_detach(struct rsp_client *client, int64_t thread, int signal, bool *must_return,
                struct rsp_error *error);
/* Leaves it halted, unless the stub `runs_on_close`. */
bool rsp_leave_halted(struct rsp_client *client, struct rsp_error *error);

#endif
