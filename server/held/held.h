/* A qemu-user that is held, as a source. It is stopped for good, and nothing is written to it.
 * For a profile it runs on instead, and shows one thread at a time. */
#ifndef SERVER_HELD_HELD_H
#define SERVER_HELD_HELD_H

#include "server/held/freeze.h"
#include "server/held/glimpse.h"
#include "server/held/guest.h"
#include "server/stub/stub.h"

struct held;

/* Finds the program and its threads, and checks what it finds. `program_file` is a borrowed
 * descriptor of the file that was started, or -1. NULL on failure; otherwise it is freed as a
 * source. */
struct held *held_open(const struct hold *hold, int program_file, struct error *error);
struct source *held_source(struct held *held);
const struct guest *held_guest(const struct held *held);

/* Its registers are read through a twin: the same emulator, for the same model of processor, that
 * waits in its stub. That is borrowed for as long as they are asked for. */
bool held_pair(struct held *held, struct stub *twin, pid_t process, struct error *error);

/* For one that is paired, and was never stopped. */
bool held_follow(struct held *held, struct glimpser glimpser, struct error *error);
pid_t held_process(const struct held *held);
/* If `is_seen`, the source now shows this thread as it was a moment ago. Its stack is a copy, and
 * other memory is read as it is. */
bool held_glance(struct held *held, pid_t thread, bool *is_seen, double *halted_seconds,
                 struct error *error);

#endif
