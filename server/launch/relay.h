/* Passes a signal that was sent to us on to the program, unless that has had it too.
 *
 * Nothing in a signal tells whether it went to a whole process group. But the keeper is in ours,
 * with all signals blocked, and is given such a signal before we are. This is its part. */
#ifndef SERVER_LAUNCH_RELAY_H
#define SERVER_LAUNCH_RELAY_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The signals so far, by signal_bit(). Starts out zeroed. */
struct relay {
    uint64_t passed_on, shared;
};

/* Forgets what the keeper was sent before there was a program to get it. */
void relay_begin(void);

void relay_signal(struct relay *relay, pid_t program, int number, pid_t sender);

/* Whether we were sent this signal, even if we have not said so yet. */
bool relay_was_sent(const struct relay *relay, int number);
/* Whether the program's children have missed it. */
bool relay_was_ours_alone(const struct relay *relay, int number);

#endif
