/* Where a command's result goes. A plain file is replaced only once the whole result is written. */
#ifndef SERVER_CLI_OUTPUT_H
#define SERVER_CLI_OUTPUT_H

#include "server/cli/options.h"
#include "server/stacks/backtrace.h"

struct output {
    const char *path; /* NULL for `fd` */
    int fd;
    bool is_snapshot; /* it is for its owner alone, and may replace a core */
};

/* What -o asks for, where "-" is standard output. It borrows from `options`. */
struct output output_of(const struct options *options, int usual_fd);

/* Whether a write is likely to work, and would replace no ELF file. It changes nothing. */
bool output_check(const struct output *output, struct error *error);

/* A reader that has gone, or a signal, fails these with ERROR_CANCELLED. */
bool output_write(const struct output *output, const char *bytes, size_t size, struct error *error);
bool output_json(const struct output *output, const json_t *value, struct error *error);

/* In the form that the options ask for, and written as it is made. */
bool output_backtrace(const struct output *output, const struct backtrace *backtrace,
                      const struct options *options, struct error *error);

#endif
