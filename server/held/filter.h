/* A seccomp filter that makes a few calls of rt_sigaction() wait for our answer.
 *
 * QEMU ends a guest that dies of a signal by giving that signal its default action, and sending it
 * to itself. Until that first call is answered, all of the guest is still there. */
#ifndef SERVER_HELD_FILTER_H
#define SERVER_HELD_FILTER_H

#include "server/held/proc.h"

#include <signal.h>

/* The signals that QEMU 10 leaves to the host, which ends the process at once. */
#define SIGNALS_LEFT_TO_HOST (signal_bit(SIGTERM) | signal_bit(SIGSYS))

/* As "SIGSEGV", for the crash signals, SIGQUIT and SIGTERM; NULL for any other. */
const char *filter_signal_name(int number);
bool filter_is_crash(int number);

/* For this process and all that descend from it, for good. It must not itself set or ask for the
 * action of those signals afterwards. Gives the descriptor that the calls come to, or -1 and errno.
 * Once that is closed, the calls fail. */
int filter_install(void);

struct filter_call {
    int listener;
    uint64_t id;
    pid_t thread;
    int signal;
    uint64_t action, old_action; /* addresses; either may be 0 */
};

/* False if the call was withdrawn, as when a signal interrupts it. */
bool filter_receive(int listener, struct filter_call *call);
/* The call is carried out, unless it has been withdrawn. */
void filter_let_pass(const struct filter_call *call);
/* As tracee_seize(). The call is then withdrawn, and made again when the thread goes on. */
bool filter_seize_caller(const struct filter_call *call);

#endif
