/* A target that a running server holds, borrowed for one command. */
#ifndef SERVER_CLI_REMOTE_H
#define SERVER_CLI_REMOTE_H

#include "server/cli/options.h"

struct remote {
    const char *socket;
    const struct pair_list *source_map;
    json_int_t target;
    bool ours;        /* we attached it, so we detach it */
    bool was_running; /* when we found it */
};

/* Finds the target that the operands mean, or else has the server attach it. */
bool remote_open(const struct options *options, struct remote *remote, struct error *error);

/* Takes over `params`, an object to which the target is added; NULL counts as out of memory.
 * The result is the caller's. */
json_t *remote_call(const struct remote *remote, const char *method, json_t *params,
                    struct error *error);

#endif
