/* A program that runs as under plain qemu-user, with no stub and no tracer, and is held only once
 * it dies. launch_relay() and launch_end() apply. Call these from a task. */
#ifndef SERVER_LAUNCH_PLAIN_H
#define SERVER_LAUNCH_PLAIN_H

#include "server/held/freeze.h"
#include "server/launch/launch.h"

/* As launch_start(), but it does not wait, and we must have no other thread. `timeout` is in
 * seconds, or 0. */
struct launch *plain_start(const struct launch_options *options, double timeout,
                           struct error *error);

struct plain_event {
    enum {
        PLAIN_HELD,      /* an emulator that dies, or any after a time-out */
        PLAIN_TIMED_OUT, /* and all emulators are held next */
        PLAIN_OVER,      /* nothing follows */
    } kind;
    struct hold hold;
    bool is_program; /* rather than a child */
};

/* While the program is stopped by job control, so are we. It cannot be cancelled, and is false if
 * the emulator could not be started. */
bool plain_await(struct launch *launch, struct plain_event *event, struct error *error);

/* Whether the program's own stacks were due, but it was never held. `reason` then tells why. */
bool plain_missed_program(const struct launch *launch, struct error *reason);

/* The packets that told the registers, and the time for which emulators were read. */
struct stub_stats plain_stats(const struct launch *launch);

/* Reads the stacks, and then lets a dying emulator die, also on failure. `attach` is as for
 * launch_options. `path` gets the program that it ran, or "". */
struct stacks *plain_collect(struct launch *launch, const struct hold *hold,
                             struct attach_options attach, const struct backtrace_options *options,
                             char path[PATH_MAX], struct error *error);

/* Whether the host allows what the next needs. */
bool plain_can_follow(void);

/* For a launch that `is_sampled`, from another task than the one that awaits: a reference to the
 * running program as a target, which serves only a sampler, and only until launch_end(). It waits
 * for the emulator to load the program, which does not begin before this has returned. */
struct target *plain_follow(struct launch *launch, struct attach_options attach,
                            struct error *error);

#endif
