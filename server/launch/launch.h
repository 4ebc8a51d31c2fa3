/* A program that we run under qemu-user and its stub; plain.h runs one without. Call these from a
 * task. */
#ifndef SERVER_LAUNCH_LAUNCH_H
#define SERVER_LAUNCH_LAUNCH_H

#include "server/loop/task.h"
#include "server/target/target.h"

struct launch;

/* Nothing here needs to outlive the call. */
struct launch_options {
    const char *const *arguments; /* the program first; ends with NULL */
    const int *streams;           /* three descriptors above 2, or NULL to share our own streams */
    /* The endpoint, the program and the emulator are filled in, and the sysroot if it is NULL.
     * Writes are allowed. */
    struct attach_options attach;
    bool is_sampled; /* for plain_follow() */
};

/* Starts the program, and attaches to it at its first instruction. It has our environment, working
 * directory and process group. It does not outlive us, however we end. NULL on failure. */
struct launch *launch_start(const struct launch_options *options, struct error *error);

/* Valid until launch_end(), even if the program has ended. NULL where there is no stub. */
struct target *launch_target(const struct launch *launch);

/* Its process id, which stays its own until launch_end(); 0 if it is not known. */
pid_t launch_emulator(const struct launch *launch);

/* Passes on a signal that we were sent, unless the program has had it too, or our keeper sent it.
 * `sender` is 0 for the kernel. A signal handler may call this. */
void launch_relay(const struct launch *launch, int signal, pid_t sender);

/* How long an emulator has to end by itself, once its stub has said that it will. */
enum { LAUNCH_GRACE_SECONDS = 2 };

/* Waits for the process to end. After an exec, that is long after its stub has gone. */
enum wake launch_wait(struct launch *launch, double seconds);

/* Kills the program if need be, detaches, frees the launch, and gives the status as waitpid() does.
 * The processes that the program started are killed too, unless it ended by itself: with a stub,
 * only an exit counts as that. It cannot be cancelled. */
int launch_end(struct launch *launch);

#endif
