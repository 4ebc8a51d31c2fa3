/* The parameters of `attach` and `backtrace`, and the options that they stand for. Other protocols
 * that take the same parameters call params_check() with these tables, and then convert. */
#ifndef SERVER_RPC_OPTIONS_H
#define SERVER_RPC_OPTIONS_H

#include "server/rpc/params.h"
#include "server/target/target.h"

/* A method with this parameter is handed the target that it names. */
#define TARGET_PARAM                                                                             \
    {                                                                                            \
        "target", PARAM_INTEGER, "the target's id; needless if only one is attached", .least = 1 \
    }

extern const struct param attach_params[];
extern const struct param backtrace_params[];

struct attach_request {
    struct attach_options options; /* its texts are borrowed from the parameters */
    struct elf_operand *elf;
    const char **debug_dirs;
};

/* False when out of memory; there is then nothing to free. */
bool attach_request_read(struct attach_request *request, const json_t *params, struct error *error);
void attach_request_free(struct attach_request *request);

/* The options point into it, so it must not be copied. */
struct backtrace_request {
    struct backtrace_options options;
    int64_t thread;
};

void backtrace_request_read(struct backtrace_request *request, const json_t *params);

#endif
