/* The threads of a qemu-user that we started, as the host sees them. Nothing here waits. */
#ifndef SERVER_STUB_EMULATOR_H
#define SERVER_STUB_EMULATOR_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum { SLEEPER_LIMIT = 256 };

/* The threads that were waiting at the last look. Starts out zeroed. */
struct sleepers {
    size_t count;
    struct sleeper {
        pid_t thread;
        unsigned long long turns;
    } list[SLEEPER_LIMIT];
};

/* Stores the ids of at most `capacity` threads that are worth a signal, and gives their number.
 * With `by_trap`, those that would not take SIGTRAP are not. */
size_t emulator_find_busy(pid_t emulator, bool by_trap, struct sleepers *sleepers, pid_t *threads,
                          size_t capacity);

/* Sends SIGTRAP to a thread, unless it would not take it or is waiting: a signal cuts a blocking
 * call short. Tells whether it was sent. */
bool emulator_signal_if_busy(pid_t emulator, pid_t thread);

/* Whether a thread that was told to go on may not have left the stub yet. */
bool emulator_may_be_in_stub(pid_t emulator, pid_t thread);

bool emulator_has_thread(pid_t emulator, pid_t thread);

/* How often a thread has got a processor; 0 if the kernel does not tell. */
unsigned long long emulator_turns(pid_t emulator, pid_t thread);

/* The processor time of all its threads so far; 0 if it has gone. */
double emulator_cpu_seconds(pid_t emulator);
double emulator_children_seconds(pid_t emulator); /* of those that it has waited for */

#endif
