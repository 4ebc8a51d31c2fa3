/* The keeper is a small process between us and the emulator, which cleans up even if we are killed.
 *
 * It adopts the guest's orphans, and tells us what happens over a socket. When that closes, it
 * kills what must not be left, and removes the stub's socket. Until then it does not reap the
 * emulator, so that no other process can get the id to which signals are sent.
 *
 * Where there is no stub, it holds each emulator that is about to die. Its filter then needs
 * answers for as long as any process that has it lives, so the keeper may outlast us. */
#ifndef SERVER_LAUNCH_KEEPER_H
#define SERVER_LAUNCH_KEEPER_H

#include "server/held/freeze.h"
#include "server/held/glimpse.h"
#include "server/launch/stub_socket.h"

struct keeper_job {
    const char *const *command; /* the emulator's path first; ends with NULL */
    const int *streams;         /* as in launch_options */
    /* NULL for ours. With one of its own, the emulator is not the user's, and takes no signals. */
    const char *const *environment;
    /* Chosen; the keeper prepares it, so `command` may hold its path. If it is NULL, we must have
     * no other thread. */
    struct stub_socket *stub;
    double timeout;          /* seconds, where there is no stub; 0 for none */
    struct glimpse *glimpse; /* shared with us; NULL unless there is no stub, and a profile */
};

/* One datagram each. */
struct keeper_news {
    enum {
        KEEPER_FAILED,    /* value: an errno */
        KEEPER_LISTENING, /* value: the emulator's process id */
        KEEPER_ENDED,     /* value: its status, as from waitpid() */

        /* The rest comes only where there is no stub. */
        KEEPER_REFUSED,   /* value: the errno with which the host refuses the filter */
        KEEPER_STOPPED,   /* value: a signal of job control, by which we should stop too */
        KEEPER_CONTINUED, /* it comes before the SIGCONT that we are then sent */
        KEEPER_HELD,      /* value: whether it is the program, rather than a child */
        KEEPER_TIMED_OUT, /* every emulator is held next */
        KEEPER_ALL_HELD,
        KEEPER_STARTED, /* value: the emulator's process id; only with a `glimpse` */
        KEEPER_GLIMPSED,
        KEEPER_LINGERS, /* it does not exit when it hangs up */
    } kind;
    int value;
    struct stub_socket stub; /* with KEEPER_LISTENING */
    struct hold hold;        /* with KEEPER_HELD */
    bool deserves_stacks;    /* with KEEPER_ENDED */
};

struct keeper_order {
    enum {
        KEEPER_RELAY,   /* value: a signal that `process` sent us, which is 0 for the kernel */
        KEEPER_RELEASE, /* lets a held `process` die */
        KEEPER_BEGIN,   /* with a `glimpse`, the loaded program waits for this */
        KEEPER_GLIMPSE, /* answers the question in the job's `glimpse` */
    } kind;
    int value;
    pid_t process;
};

/* Gives the keeper's id, and our end of its socket. On failure gives -1 and sets errno. */
pid_t keeper_start(const struct keeper_job *job, int *channel);

/* For either end. It waits for room, since none may be lost. A signal handler may call it. */
void keeper_send(int channel, const void *message, size_t size);

/* Kills and reaps our children that `chooses`, or all for NULL, and then those that they leave us.
 * For a subreaper's first thread; nothing else may reap meanwhile. */
void keeper_kill_children(bool (*chooses)(pid_t child));

#endif
