/* What is settled with a stub before its target is examined: the user's commands, the addresses of
 * symbols, and on a probe the attachment to a target. */
#ifndef RSP_MONITOR_H
#define RSP_MONITOR_H

#include "rsp/batch.h"

/* What a command prints is left in the wire's console. The first is for one that does no harm when
 * repeated; the second clears the console, and sends it once. */
void rsp_plan_command(struct rsp_batch *batch, rsp_handler *handler, void *subject,
                      const char *command);
bool rsp_run_command(struct rsp_client *client, const char *command, struct rsp_packet *reply,
                     struct rsp_error *error);

bool rsp_send_commands(struct rsp_client *client, const struct rsp_opening *opening,
                       struct rsp_error *error);
bool rsp_offer_symbols(struct rsp_client *client, const struct rsp_opening *opening,
                       struct rsp_error *error);

/* Scans, unless the user's commands did, and attaches to the first target. A stub that knows no
 * scan is left as it was. */
bool rsp_attach_probe(struct rsp_client *client, const struct rsp_opening *opening,
                      struct rsp_error *error);

#endif
