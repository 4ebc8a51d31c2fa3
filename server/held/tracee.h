/* ptrace, in terms that hold on any host. But for the trial, only the keeper uses it. */
#ifndef SERVER_HELD_TRACEE_H
#define SERVER_HELD_TRACEE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A call's values are its six arguments, and then its result. */
enum { TRACEE_RESULT = 6, TRACEE_VALUES };
enum { TRACEE_RESTART = 512 }; /* ERESTARTSYS, to the kernel and to QEMU alike */

struct tracee_stop {
    enum { TRACEE_INTERRUPTED, TRACEE_GROUP_STOP, TRACEE_SIGNAL, TRACEE_ENTRY, TRACEE_EXIT } kind;
    int signal;    /* with TRACEE_SIGNAL, the one that is about to be delivered; otherwise 0 */
    uint64_t call; /* with TRACEE_ENTRY, as are the arguments */
    uint64_t values[TRACEE_VALUES];
};

/* Tries it on a child: the host may bar it, or another tracer follow our forks. */
bool tracee_is_allowed(void);

/* Learns from a child which register holds each of a call's values; -1 where it cannot tell. */
void tracee_find_places(int places[TRACEE_VALUES]);

/* Asks the thread to stop, too. Its process is killed if we die. False and errno on failure. */
bool tracee_seize(pid_t thread);
bool tracee_interrupt(pid_t thread); /* false unless we trace it */

/* False if there is no stop: as yet, or if it `waits`, because the thread has ended. Neither
 * reaps it. */
bool tracee_take_stop(pid_t thread, bool waits, struct tracee_stop *stop);
/* For a process that may be killed while we trace others of its threads. SIGCHLD must be blocked.
 */
bool tracee_await_stop(pid_t thread, struct tracee_stop *stop);

/* The rest need the thread stopped. `signal` is delivered, unless it is 0. */

/* Up to its next entry to a system call, or exit from one. */
void tracee_run(pid_t thread, int signal);
bool tracee_detach(pid_t thread, int signal);
bool tracee_read_word(pid_t thread, uint64_t address, unsigned long *word);

/* A register, by its place. */
bool tracee_get(pid_t thread, int place, uint64_t *value);
bool tracee_set(pid_t thread, int place, uint64_t value);

uint64_t tracee_blocked(pid_t thread); /* see signal_bit(); all of them on failure */
bool tracee_block(pid_t thread, uint64_t mask);
pid_t tracee_signal_sender(pid_t thread); /* at TRACEE_SIGNAL; 0 for the kernel */

/* The call from which it is returning, as that was entered. False if it is in none. */
bool tracee_last_call(pid_t thread, struct tracee_stop *entry);

/* If the stop has made a call fail with EINTR, as it does epoll_wait(), that is made again. */
void tracee_restart_call(pid_t thread);

/* At the entry to a call: carries it out with `value` as its second argument, and then puts the
 * register back. Gives the last stop. */
void tracee_call_with(pid_t thread, uint64_t value, struct tracee_stop *stop);

#endif
