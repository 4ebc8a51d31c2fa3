/* The parameters of `attach`, `backtrace` and `unwind`, and the options that they stand for. Other
 * protocols that take the same parameters call params_check() with these tables, and then convert.
 */
#ifndef SERVER_RPC_OPTIONS_H
#define SERVER_RPC_OPTIONS_H

#include "server/rpc/params.h"
#include "server/target/target.h"

/* A method with this parameter is handed the target that it names. */
#define TARGET_PARAM                                                                             \
    {                                                                                            \
        "target", PARAM_INTEGER, "the target's id; needless if only one is attached", .least = 1 \
    }

#define TASKS_PARAM                                                                     \
    {                                                                                   \
        "tasks", PARAM_BOOLEAN, .summary = "every task of a machine's operating system" \
    }
#define PROCESS_PARAM                                                                              \
    {                                                                                              \
        "process", PARAM_PLACE, .summary = "only this process of a Linux guest, by name or number" \
    }

#define SYSROOT_PARAM                                                                       \
    {                                                                                       \
        "sysroot", PARAM_TEXT, .summary = "the directory that holds the target's libraries" \
    }
#define DEBUG_DIRS_PARAM                                                                    \
    {                                                                                       \
        "debugDirs", PARAM_LIST, "directories of separate debug files", .parts = &text_item \
    }
#define SOURCE_MAP_PARAM                                                             \
    {                                                                                \
        "sourceMap", PARAM_MAP, "for directories of the build, where they are here", \
            .parts = &text_item                                                      \
    }

extern const struct param text_item;
extern const struct param attach_params[];
extern const struct param backtrace_params[];
extern const struct param unwind_params[];

/* The options borrow their texts from the parameters. After a failure there is nothing to free. */
bool attach_options_read(struct attach_options *options, const json_t *params, struct error *error);
void attach_options_free(struct attach_options *options);

enum { PROCESS_TEXT_SIZE = 24 };

/* The parameter `process` as text, for which a number needs `room`; NULL if there is none. */
const char *process_param(const json_t *params, char room[PROCESS_TEXT_SIZE]);

/* The options point into it, so it must not be copied. */
struct backtrace_request {
    struct backtrace_options options;
    int64_t thread;
    char process[PROCESS_TEXT_SIZE];
};

/* False when out of memory; there is then nothing to free. */
bool backtrace_request_read(struct backtrace_request *request, const json_t *params);
void backtrace_request_free(struct backtrace_request *request);

/* After a failure there is nothing to free. */
bool unwind_request_read(struct unwind_request *request, const json_t *params, struct error *error);
void unwind_request_free(struct unwind_request *request);

#endif
