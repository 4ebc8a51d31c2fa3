/* The stops that threads have reported together in non-stop mode, of which the caller hears one at
 * a time. The client owns them; a pointer to one lasts until the next is added or struck. */
#ifndef RSP_BACKLOG_H
#define RSP_BACKLOG_H

#include "rsp/client.h"
#include "rsp/packet.h"

/* A later kind is reported first. */
enum rsp_urgency {
    RSP_HELD_NOT_NOW,
    RSP_HELD_NO_SIGNAL,
    RSP_HELD_SIGNAL,
    RSP_HELD_BREAKPOINT,
    RSP_HELD_STEPPED_THREAD,
    RSP_HELD_OTHER_TRAP,
    RSP_HELD_END_OF_STEP,
    RSP_HELD_EXEC,
    RSP_HELD_EXIT
};

/* Copies the reply; one that tells of a child counts as a stop with no signal. It fails for one
 * that is no stop, and for stops without end. */
bool rsp_backlog_add(struct rsp_client *client, struct rsp_packet reply, struct rsp_error *error);
/* An exec or the end of the process counts for every thread. */
bool rsp_backlog_has_thread(struct rsp_client *client, int64_t thread);
/* Whether one is a SIGTRAP that a thread was sent. */
bool rsp_backlog_has_trap(struct rsp_client *client);
/* Finds the most urgent. With RSP_HELD_NOT_NOW, `*chosen` stays as it was. */
enum rsp_urgency rsp_backlog_choose(struct rsp_client *client, char **chosen);
/* Drops `reported`, which may be NULL; those at a breakpoint, since their threads will meet it
 * again if it is still there; and those with no signal. */
void rsp_backlog_strike(struct rsp_client *client, const char *reported);

/* Rewrites a stop reply in place, with a signal below 10. */
void rsp_change_signal(struct rsp_packet stop, int signal);

#endif
