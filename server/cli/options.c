#include "server/cli/options.h"

#include "arch/registry.h"
#include "server/json.h"

#include <getopt.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* Stores `text` in `field`. Gives NULL, or what the text should have been. */
typedef const char *value_reader(const char *text, void *field);

static const char *read_flag(const char *text, void *field)
{
    (void)text;
    *(bool *)field = true;
    return NULL;
}

static const char *read_text(const char *text, void *field)
{
    *(const char **)field = text;
    return *text ? NULL : "a value that is not empty";
}

static const char *read_list(const char *text, void *field)
{
    struct word_list *list = field;
    return read_text(text, &list->words[list->count++]);
}

static const char *read_arch(const char *text, void *field)
{
    *(const char **)field = text;
    return arch_by_name(text) ? NULL : "a processor that 'farstack --version' lists";
}

static const char *read_seconds(const char *text, void *field)
{
    char *end;
    double seconds = strtod(text, &end);
    *(double *)field = seconds;
    return !*end && seconds > 0 && seconds <= 1e6 ? NULL : "seconds, above 0 and at most 1000000";
}

static const char *read_frame_count(const char *text, void *field)
{
    uint64_t count;
    if (!parse_address(text, &count) || count < 1 || count > FRAME_LIMIT)
        return "a number from 1 to 1000000";
    *(size_t *)field = (size_t)count;
    return NULL;
}

/* Reads a number that may have a minus sign: kgdb's CPUs are threads -2, -3 and so on. */
static const char *read_id(const char *text, void *field)
{
    bool negative = *text == '-';
    uint64_t size;
    if (!parse_address(text + negative, &size) || size > INT64_MAX)
        return "a thread's number";
    *(struct optional_id *)field =
        (struct optional_id){.given = true, .value = negative ? -(int64_t)size : (int64_t)size};
    return NULL;
}

struct option_row {
    const char *name;
    char letter;
    const char *value; /* its name in the help; NULL for a flag */
    unsigned commands;
    value_reader *read;
    size_t field;
    const char *help;
};

#define FIELD(name) offsetof(struct options, name)

enum { FOR_STACKS = FOR_BT | FOR_RUN, FOR_TARGETS = FOR_STACKS | FOR_SERVE, FOR_ALL = 0xffff };

/* clang-format off */
static const struct option_row table[] = {
    {"sysroot", 0, "DIR", FOR_TARGETS, read_text, FIELD(sysroot),
     "where the target's libraries are"},
    {"debug-dir", 0, "DIR", FOR_TARGETS, read_list, FIELD(debug_dirs),
     "where separate debug files are; may be repeated"},
    {"arch", 0, "NAME", FOR_BT | FOR_SERVE, read_arch, FIELD(arch),
     "the processor, for a stub that cannot tell"},
    {"continue", 0, NULL, FOR_BT, read_flag, FIELD(run_first),
     "first run until a crash signal"},
    {"until", 0, "PLACE", FOR_BT, read_text, FIELD(until),
     "first run until this function or address"},
    {"timeout", 0, "SECONDS", FOR_STACKS, read_seconds, FIELD(timeout),
     "stop waiting, interrupt it, and print where it is"},
    {"stay", 0, NULL, FOR_BT | FOR_SERVE, read_flag, FIELD(stay),
     "leave the target halted"},
    {"thread", 0, "ID", FOR_STACKS, read_id, FIELD(thread),
     "only this thread"},
    {"max-frames", 0, "N", FOR_STACKS, read_frame_count, FIELD(max_frames),
     "at most this many frames a thread (default 1024)"},
    {"no-fold", 0, NULL, FOR_STACKS, read_flag, FIELD(no_fold),
     "do not fold recursion or identical threads"},
    {"json", 0, NULL, FOR_STACKS, read_flag, FIELD(json),
     "print the result as JSON"},
    {"output", 'o', "FILE", FOR_STACKS | FOR_CALL, read_text, FIELD(output),
     "write the result to this file"},
    {"socket", 0, "PATH", FOR_BT | FOR_CALL, read_text, FIELD(socket),
     "ask the server at this socket"},
    {"socket", 0, "PATH", FOR_SERVE, read_text, FIELD(socket),
     "listen at this socket"},
    {"stats", 0, NULL, FOR_STACKS, read_flag, FIELD(stats),
     "report packets, round trips, bytes and halted time"},
    {"verbose", 0, NULL, FOR_TARGETS, read_flag, FIELD(verbose),
     "log packets to standard error"},
    {"help", 'h', NULL, FOR_ALL, read_flag, FIELD(help),
     "print this help"},
};
/* clang-format on */

enum { ROW_COUNT = sizeof table / sizeof *table, OPERAND = 1, FIRST_ROW_CODE = 256 };

/* The table in the forms that getopt_long() reads. */
struct grammar {
    struct option names[ROW_COUNT + 1];
    char letters[2 * ROW_COUNT + 3];
};

static int code_of_row(size_t index)
{
    return table[index].letter ? table[index].letter : FIRST_ROW_CODE + (int)index;
}

static const struct option_row *row_of_code(int code)
{
    for (size_t i = 0; i < ROW_COUNT; i++) {
        if (code_of_row(i) == code)
            return &table[i];
    }
    return NULL;
}

static void build_grammar(unsigned command, struct grammar *grammar)
{
    *grammar = (struct grammar){.letters = {command == FOR_RUN ? '+' : '-', ':'}};
    struct option *name = grammar->names;
    char *letter = grammar->letters + 2;
    for (size_t i = 0; i < ROW_COUNT; i++) {
        const struct option_row *row = &table[i];
        if (!(row->commands & command))
            continue;
        *name++ = (struct option){row->name, row->value ? required_argument : no_argument, NULL,
                                  code_of_row(i)};
        if (row->letter)
            *letter++ = row->letter;
        if (row->letter && row->value)
            *letter++ = ':';
    }
}

static bool refuse_option(int code, const char *word, struct error *error)
{
    const struct option_row *row = row_of_code(optopt);
    if (row && code == ':')
        return error_set(error, ERROR_INVALID_PARAMS, "%s must be followed by %s", word,
                         row->value);
    if (row && word[1] == '-')
        return error_set(error, ERROR_INVALID_PARAMS, "--%s takes no value", row->name);
    return error_set(error, ERROR_INVALID_PARAMS, "unknown option '%s'", word);
}

static bool take_option(const struct option_row *row, const char *text, struct options *options,
                        struct error *error)
{
    const char *wanted = row->read(text, (char *)options + row->field);
    return !wanted || error_set(error, ERROR_INVALID_PARAMS, "--%s needs %s, not '%s'", row->name,
                                wanted, text);
}

static struct word_list *list_of_row(const struct option_row *row, struct options *options)
{
    return row->read == read_list ? (void *)((char *)options + row->field) : NULL;
}

static bool allocate_lists(struct options *options, size_t capacity)
{
    for (size_t i = 0; i < ROW_COUNT; i++) {
        struct word_list *list = list_of_row(&table[i], options);
        if (list && !(list->words = calloc(capacity, sizeof *list->words)))
            return false;
    }
    options->operands.words = calloc(capacity, sizeof *options->operands.words);
    return options->operands.words != NULL;
}

bool options_parse(unsigned command, int argc, char **argv, struct options *options,
                   struct error *error)
{
    *options = (struct options){0};
    if (!allocate_lists(options, (size_t)argc))
        return error_no_memory(error);
    struct word_list *operands = &options->operands;
    struct grammar grammar;
    build_grammar(command, &grammar);
    for (;;) {
        const char *word = argv[optind];
        int code = getopt_long(argc, argv, grammar.letters, grammar.names, NULL);
        const struct option_row *row = row_of_code(code);
        if (code == -1)
            break;
        if (code == OPERAND)
            operands->words[operands->count++] = optarg;
        else if (!row)
            return refuse_option(code, word, error);
        else if (!take_option(row, optarg, options, error))
            return false;
    }
    while (optind < argc)
        operands->words[operands->count++] = argv[optind++];
    return true;
}

void options_free(struct options *options)
{
    for (size_t i = 0; i < ROW_COUNT; i++) {
        struct word_list *list = list_of_row(&table[i], options);
        if (list)
            free(list->words);
    }
    free(options->operands.words);
}

void options_print_help(unsigned command, FILE *stream)
{
    enum { HELP_COLUMN = 27 };
    for (const struct option_row *row = table; row < table + ROW_COUNT; row++) {
        if (!(row->commands & command))
            continue;
        int width = row->letter ? fprintf(stream, "  -%c,", row->letter) : fprintf(stream, "     ");
        width += fprintf(stream, " --%s %s", row->name, row->value ? row->value : "");
        fprintf(stream, "%*s %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", row->help);
    }
}

struct backtrace_options options_for_backtrace(const struct options *options)
{
    return (struct backtrace_options){
        .thread = options->thread.given ? &options->thread.value : NULL,
        .max_frames = options->max_frames,
    };
}
