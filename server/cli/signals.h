/* What signals mean to a command. None of them ends it before it has put things back. */
#ifndef SERVER_CLI_SIGNALS_H
#define SERVER_CLI_SIGNALS_H

#include <stdbool.h>

struct launch;

/* From now on SIGINT, SIGTERM, SIGHUP and SIGQUIT cancel the current task, and a closed pipe only
 * fails the write. The task must call signals_unwatch() before it ends. */
void signals_watch(void);
void signals_unwatch(void);

/* Blocks all signals, until the next signals_relay_to(). */
void signals_hold_back(void);

/* Sends every signal that we can catch on to that program, rather than cancelling; NULL ends it.
 * With `job_control`, those that would stop us too. */
void signals_relay_to(const struct launch *program, bool job_control);

/* From then on, a reader that has stalled loses our output. Signals must have been relayed. */
void signals_stop_waiting_after(double seconds);

/* Whether one has asked us to end. It is known even before the loop has had a turn. */
bool signals_interrupted(void);

/* For a command to which such a signal only means "enough": another one counts afresh. */
void signals_forget_interruption(void);

/* Chooses the signal for signals_raise_again(), unless one has asked us to end. */
void signals_end_by(int signal);

/* Dies of the signal that asked us to end, if one did, so that a shell's loop ends too. We leave no
 * core file. */
void signals_raise_again(void);

#endif
