/* The methods: one table of their names, their parameters and what they do. */
#ifndef SERVER_RPC_METHODS_H
#define SERVER_RPC_METHODS_H

#include "server/rpc/params.h"
#include "server/rpc/results.h"

struct dispatcher;
struct request;
struct target;

/* What a method is given, all of it borrowed. */
struct call {
    json_t *params;        /* checked; may be NULL */
    struct target *target; /* if the method takes one */
    bool is_notification;
    struct dispatcher *dispatcher;
    struct request *request;
};

/* For a method that `may_be_large`, once it knows that it is not. */
void call_make_way(const struct call *call);

struct rpc_method {
    const char *name;
    const char *summary;
    const struct param *params;
    const struct field *result;
    /* Gives the result, or NULL. Running out of memory need not be put in `error`. */
    json_t *(*run)(const struct call *call, struct error *error);
    bool never_waits; /* and so needs no task */
    bool adds_target;
    bool awaits_stop; /* which may never come */
    /* Its client's later requests for the target wait for it, so that their results do not pile up
     * half made. */
    bool may_be_large;
};

/* NULL if there is none. */
const struct rpc_method *method_find(const char *name, struct error *error);

/* `params` is an object, a list or NULL. */
bool method_accepts(const struct rpc_method *method, json_t *params, struct error *error);
bool method_takes_target(const struct rpc_method *method);

#endif
