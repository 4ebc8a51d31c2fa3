/* A launch, as the files behind launch.h and plain.h see it. */
#ifndef SERVER_LAUNCH_INTERNAL_H
#define SERVER_LAUNCH_INTERNAL_H

#include "server/launch/keeper.h"
#include "server/launch/launch.h"
#include "server/launch/plan.h"

struct launch {
    struct plan plan;
    struct stub_socket stub;
    pid_t keeper, emulator; /* 0 until known */
    int channel;            /* to the keeper */
    bool ended;
    int status;  /* once ended */
    int failure; /* the errno, if the emulator could not be started */
    bool keeper_lingers, keeper_is_lost;
    struct target *target; /* NULL where there is no stub */

    /* Only where there is none. */
    int program_file; /* a descriptor above the standard ones, once it is open */
    struct stub_stats stats;
    int refusal;     /* the errno, if the host does not let us hold it */
    int stop_signal; /* by which the program has stopped, and we have yet to */
    bool timed_out, deserves_stacks, has_held_program;

    /* Only where it is sampled. */
    struct glimpse *glimpse;
    bool awaits_glimpse;
    struct wait_queue glimpsed;
    struct launch *twin; /* may be NULL */
};

/* The plan must be made. `job` has all but the command. */
bool launch_start_keeper(struct launch *launch, const char *const *arguments, struct keeper_job job,
                         struct error *error);
/* The same with a stub, which it then waits for and attaches to. */
bool launch_start_stub(struct launch *launch, const char *const *arguments, struct keeper_job job,
                       struct attach_options attach, struct error *error);

/* It does not wait, and is false if there is no news. A keeper that has gone gives KEEPER_ENDED. */
bool launch_take_news(struct launch *launch, struct keeper_news *news);
void launch_order(const struct launch *launch, struct keeper_order order);

/* Fails if the emulator could not be started. */
bool launch_check_started(const struct launch *launch, struct error *error);

#endif
