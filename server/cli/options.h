/* The command line. One table of options drives both parsing and help. */
#ifndef SERVER_CLI_OPTIONS_H
#define SERVER_CLI_OPTIONS_H

#include "server/target/target.h"

#include <stdio.h>

/* Which commands take an option. */
enum {
    FOR_BT = 1,
    FOR_RUN = 2,
    FOR_SERVE = 4,
    FOR_CALL = 8,
    FOR_PROFILE = 16,
    FOR_DAP = 32,
    FOR_WATCH = 64
};

struct word_list {
    const char **words; /* ends with NULL */
    size_t count;
};

struct optional_id {
    bool given;
    int64_t value;
};

/* Options of the form KEY=VALUE. */
struct pair_list {
    void *pairs;
    size_t count;
    char *keys, *keys_end; /* copies, since a key does not end where its argument does */
};

struct range_list {
    struct address_range *ranges;
    size_t count;
};

/* Zero stands for what was not given. Texts point into the arguments. */
struct options {
    struct word_list operands;
    const char *sysroot;
    struct word_list debug_dirs;
    struct pair_list source_map; /* of struct path_mapping */
    const char *arch;
    unsigned baud;
    struct range_list ram;
    struct pair_list register_values; /* of struct named_value */
    struct word_list monitor;
    bool allow_writes;
    const char *share;
    bool run_first;
    struct word_list until;
    size_t count;
    double timeout;
    bool stay, resume;
    bool json;
    const char *output, *save;
    struct optional_id thread;
    bool tasks;
    const char *process;
    size_t max_frames;
    bool registers, no_fold;
    bool arguments, locals;
    struct word_list print;
    unsigned rate;
    double duration;
    const char *profile;
    bool stub;
    const char *socket, *listen, *token_file;
    double wait;
    bool stdio;
    bool stats, verbose, help;
    uint64_t given; /* a bit for each row of the table */
};

/* `argv[0]` is the command's name. Free the options even after a failure, which is
 * ERROR_INVALID_PARAMS for bad usage. For `run`, options end at the first operand. */
bool options_parse(unsigned command, int argc, char **argv, struct options *options,
                   struct error *error);
void options_free(struct options *options);

void options_print_help(unsigned command, FILE *stream);

/* Those that tell how to attach, but for --source-map, which also applies to a result. */
#define OPTIONS_OF_ATTACH "sysroot debug-dir arch baud ram reg monitor allow-writes verbose"

/* Warns of each that was given, among `names` with spaces between. */
void options_warn_ignored(const struct options *options, const char *names, const char *reason);

/* These borrow from `options`. The first leaves out what the operands say. */
struct attach_options options_for_attach(const struct options *options);
struct backtrace_options options_for_backtrace(const struct options *options);

#endif
