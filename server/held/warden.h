/* The keeper's part: answers the filter's calls, and holds each emulator that is about to die. */
#ifndef SERVER_HELD_WARDEN_H
#define SERVER_HELD_WARDEN_H

#include "server/held/freeze.h"
#include "server/held/main_frame.h"

/* The kernel's struct sigaction, with room for a restorer and a mask. */
struct host_action {
    unsigned long handler, flags, rest[3];
};

/* Starts out zeroed but for the first five. */
struct warden {
    int listener;  /* the filter's, or -1 */
    pid_t program; /* the process that was started, where all others are its children */

    /* Whether a death by this signal is worth its stacks. */
    bool (*wants)(void *context, pid_t process, int signal);
    void (*tell)(void *context, const struct hold *hold);
    void *context;

    struct host_action catcher; /* the program's QEMU's own; its handler is 0 until it is known */
    unsigned tries_left;        /* to install that */
    struct main_frame main_frame;
    struct held_process {
        pid_t process, thread;
        bool is_released; /* and has yet to make its last call again */
    } * held;
    size_t held_count, held_capacity;
};

/* While it has none, calls must be left waiting. */
bool warden_has_room(const struct warden *warden);

/* Takes one call, once the listener is readable. */
void warden_answer(struct warden *warden);

/* Lets a process that was told of die as it meant to; for 0, each of them. */
void warden_release(struct warden *warden, pid_t process);

/* Holds every emulator that descends from this process, the program first. They must be killed. */
void warden_hold_all(struct warden *warden);

#endif
