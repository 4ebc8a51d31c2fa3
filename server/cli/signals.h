/* What signals mean to a command. None of them ends it before it has put things back. */
#ifndef SERVER_CLI_SIGNALS_H
#define SERVER_CLI_SIGNALS_H

#include <stdbool.h>
#include <sys/types.h>

/* From now on SIGINT, SIGTERM, SIGHUP and SIGQUIT cancel the current task, and a closed pipe only
 * fails the write. The task must call signals_unwatch() before it ends. */
void signals_watch(void);
void signals_unwatch(void);

/* Sends signals that are meant for a program on to `process`, rather than cancelling; 0 ends it. */
void signals_forward_to(pid_t process);

/* Whether one has asked us to end. It is known even before the loop has had a turn. */
bool signals_interrupted(void);

/* For a command to which such a signal only means "enough": another one counts afresh. */
void signals_forget_interruption(void);

/* Dies of the signal that asked us to end, if one did, so that a shell's loop ends too. */
void signals_raise_again(void);

#endif
