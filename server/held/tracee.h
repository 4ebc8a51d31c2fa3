/* ptrace, in terms that hold on any host. But for the trial, only the keeper uses it. */
#ifndef SERVER_HELD_TRACEE_H
#define SERVER_HELD_TRACEE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct tracee_stop {
    enum { TRACEE_INTERRUPTED, TRACEE_GROUP_STOP, TRACEE_SIGNAL, TRACEE_ENTRY, TRACEE_EXIT } kind;
    int signal;    /* with TRACEE_SIGNAL, the one that is about to be delivered; otherwise 0 */
    uint64_t call; /* these two with TRACEE_ENTRY */
    uint64_t second_argument;
};

/* Tries it on a child: the host may bar it, or another tracer follow our forks. */
bool tracee_is_allowed(void);

/* Asks the thread to stop, too. Its process is killed if we die. False and errno on failure. */
bool tracee_seize(pid_t thread);
bool tracee_interrupt(pid_t thread); /* false unless we trace it */

/* False if there is no stop: as yet, or if it `waits`, because the thread has ended. Neither
 * reaps it. */
bool tracee_take_stop(pid_t thread, bool waits, struct tracee_stop *stop);

/* The rest need the thread stopped. `signal` is delivered, unless it is 0. */

/* Up to its next entry to a system call, or exit from one. */
void tracee_run(pid_t thread, int signal);
bool tracee_detach(pid_t thread, int signal);
bool tracee_read_word(pid_t thread, uint64_t address, unsigned long *word);

bool tracee_blocks(pid_t thread, int signal);
pid_t tracee_signal_sender(pid_t thread); /* at TRACEE_SIGNAL; 0 for the kernel */

/* If the stop has made a call fail with EINTR, as it does epoll_wait(), that is made again. */
void tracee_restart_call(pid_t thread);

/* At the entry to a call whose second argument is 0: carries it out with `value` instead, and then
 * puts the register back. Gives the last stop. */
void tracee_call_with(pid_t thread, uint64_t value, struct tracee_stop *stop);

#endif
