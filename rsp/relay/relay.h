/* Lets a debugger use a client's stub, between the client's own requests. Neither sees the other's
 * replies or choice of thread.
 *
 * The debugger decides how the target runs, and the caller when: from rsp_relay_begin() to
 * rsp_relay_end(), rsp_resume() ignores its arguments and carries out the debugger's last command,
 * or takes it up again after a halt. Console output and file requests go to the debugger at once,
 * but a stop only through rsp_relay_report(). */
#ifndef RSP_RELAY_RELAY_H
#define RSP_RELAY_RELAY_H

#include "rsp/relay/peer.h"

/* The target is halted, and `peer` is borrowed until rsp_relay_drop_peer(). The debugger finds it
 * stopped by a trap, unless `shows_signal` lets it see the last stop's own signal. */
bool rsp_relay_begin(struct rsp_client *client, struct rsp_peer *peer, bool shows_signal,
                     struct rsp_error *error);

enum rsp_effect {
    RSP_EFFECT_NONE,
    RSP_EFFECT_WRITE,  /* memory or registers may have changed; the client has dropped its cache */
    RSP_EFFECT_RESUME, /* call rsp_resume() */
    RSP_EFFECT_DETACH, /* these two end the visit, and are answered by rsp_relay_part() */
    RSP_EFFECT_KILL,
};

/* Answers the peer's last packet, with an error if it fails. `*effect` is set either way. */
bool rsp_relay_serve(struct rsp_client *client, enum rsp_effect *effect, struct rsp_error *error);
void rsp_relay_part(struct rsp_peer *peer);

/* Whether the debugger takes the target to be running. */
bool rsp_relay_awaits_stop(const struct rsp_client *client);
/* Whether the debugger's command runs a single instruction or line. */
bool rsp_relay_steps(const struct rsp_client *client);
/* What a SIGTRAP at the last stop has to do with the debugger. */
enum rsp_trap { RSP_TRAP_FOREIGN, RSP_TRAP_STEP, RSP_TRAP_BREAKPOINT };
enum rsp_trap rsp_relay_explain_trap(const struct rsp_client *client);
/* Whether the debugger has a software breakpoint there. */
bool rsp_relay_has_breakpoint(const struct rsp_client *client, uint64_t address);
/* Whether the last stop is just a file request, which the debugger has yet to answer. */
bool rsp_relay_awaits_file(const struct rsp_client *client);

/* These three are for a debugger that waits for a stop, and do nothing otherwise. They pass on the
 * last stop or exit, say that the target will not run, and print on its console. */
void rsp_relay_report(struct rsp_client *client);
void rsp_relay_report_failure(struct rsp_client *client);
void rsp_relay_print(struct rsp_client *client, const char *text);

void rsp_relay_drop_peer(struct rsp_client *client);
/* Takes the debugger's breakpoints, watchpoints and settings out of a halted target. They are
 * forgotten even if that fails. */
bool rsp_relay_end(struct rsp_client *client, struct rsp_error *error);

#endif
