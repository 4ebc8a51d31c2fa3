/* A target that a running server holds, borrowed for one command. */
#ifndef SERVER_CLI_REMOTE_H
#define SERVER_CLI_REMOTE_H

#include "server/cli/options.h"
#include "server/cli/report.h"
#include "server/rpc/client.h"

struct remote {
    struct rpc_client client;
    const struct pair_list *source_map;
    json_int_t target;
    bool ours;        /* we attached it, so we detach it */
    bool was_running; /* when we found it */
    bool cannot_interrupt;
    bool was_found_halted; /* by our attach, so not by its doing */
};

/* Finds the target that the operands mean, or else has the server attach it. */
bool remote_open(const struct options *options, struct remote *remote, struct error *error);

/* Takes over `params`, an object to which the target is added; NULL counts as out of memory.
 * The result is the caller's. */
json_t *remote_call(struct remote *remote, const char *method, json_t *params, struct error *error);

/* A call with no other parameter, whose result is of no interest. */
bool remote_tell(struct remote *remote, const char *method, struct error *error);
bool remote_detach(struct remote *remote, bool stay, struct warnings *warnings,
                   struct error *error);
/* A failure only leaves them untaken. */
struct figures remote_figures(struct remote *remote);

/* Adds what --thread and --max-frames ask for. It takes over `params`, and gives it or NULL. */
json_t *remote_walk_params(json_t *params, const struct options *options);

#endif
