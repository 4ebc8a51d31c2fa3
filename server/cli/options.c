#include "server/cli/options.h"

#include "server/base/log.h"
#include "server/cli/option_readers.h"
#include "server/stacks/values.h"

#include <getopt.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

struct option_row {
    const char *name;
    char letter;
    const char *value; /* its name in the help; NULL for a flag */
    unsigned commands;
    value_reader *read;
    size_t field;
    const char *help; /* if it says "may be repeated", the option takes every value */
};

#define FIELD(name) offsetof(struct options, name)

enum {
    FOR_ONCE = FOR_BT | FOR_RUN, /* that print stacks once */
    FOR_STACKS = FOR_ONCE | FOR_WATCH,
    FOR_WALKS = FOR_STACKS | FOR_PROFILE,
    FOR_STUBS = FOR_BT | FOR_WATCH | FOR_PROFILE | FOR_SERVE, /* that someone else has started */
    FOR_TARGETS = FOR_STUBS | FOR_RUN | FOR_DAP,
    FOR_ALL = 0xffff,
};

/* clang-format off */
static const struct option_row table[] = {
    {"sysroot", 0, "DIR", FOR_TARGETS, read_text, FIELD(sysroot),
     "where the target's libraries are"},
    {"debug-dir", 0, "DIR", FOR_TARGETS, read_list, FIELD(debug_dirs),
     "where separate debug files are; may be repeated"},
    {"source-map", 0, "FROM=TO", FOR_TARGETS, read_mapping, FIELD(source_map),
     "sources built in FROM are in TO; may be repeated"},
    {"arch", 0, "NAME", FOR_STUBS, read_arch, FIELD(arch),
     "the processor, for a stub that cannot tell"},
    {"baud", 0, "N", FOR_STUBS, read_baud, FIELD(baud),
     "the speed of a serial device"},
    {"ram", 0, "START-END", FOR_STUBS, read_range, FIELD(ram),
     "a machine's RAM, also as START+SIZE; may be repeated"},
    {"reg", 0, "NAME=VALUE", FOR_STUBS, read_register, FIELD(register_values),
     "a register that the stub lacks; may be repeated"},
    {"monitor", 0, "COMMAND", FOR_STUBS, read_list, FIELD(monitor),
     "send this to the stub first; may be repeated"},
    {"allow-writes", 0, NULL, FOR_TARGETS, read_flag, FIELD(allow_writes),
     "permit writes that are undone afterwards"},
    {"share", 0, "ENDPOINT", FOR_SERVE, read_text, FIELD(share),
     "let a debugger reach the stub here"},
    {"continue", 0, NULL, FOR_BT, read_flag, FIELD(run_first),
     "first run until a crash signal, or a machine's fault"},
    {"until", 0, "PLACE", FOR_BT, read_list, FIELD(until),
     "first run to a function, FILE:LINE or address; may be repeated"},
    {"until", 0, "PLACE", FOR_WATCH, read_list, FIELD(until),
     "also log a function, FILE:LINE or address; may be repeated"},
    {"count", 0, "N", FOR_WATCH, read_frame_count, FIELD(count),
     "end after this many events"},
    {"timeout", 0, "SECONDS", FOR_ONCE, read_seconds, FIELD(timeout),
     "stop waiting, interrupt it, and print where it is"},
    {"stay", 0, NULL, FOR_STUBS, read_flag, FIELD(stay),
     "leave the target halted"},
    {"resume", 0, NULL, FOR_BT, read_flag, FIELD(resume),
     "let the target run afterwards, even if it was found halted"},
    {"thread", 0, "ID", FOR_WALKS, read_id, FIELD(thread),
     "only this thread"},
    {"tasks", 0, NULL, FOR_BT | FOR_WATCH | FOR_PROFILE, read_flag, FIELD(tasks),
     "every task of the operating system; in a profile, its name"},
    {"process", 0, "NAME|PID", FOR_BT | FOR_PROFILE, read_text, FIELD(process),
     "only this process of a Linux guest"},
    {"max-frames", 0, "N", FOR_WALKS, read_frame_count, FIELD(max_frames),
     "at most this many frames a thread (default 1024)"},
    {"registers", 0, NULL, FOR_STACKS, read_flag, FIELD(registers),
     "show each frame's recovered registers"},
    {"args", 0, NULL, FOR_STACKS, read_flag, FIELD(arguments),
     "show each frame's arguments"},
    {"locals", 0, NULL, FOR_STACKS, read_flag, FIELD(locals),
     "show its local variables as well"},
    {"print", 0, "EXPRESSION", FOR_STACKS, read_list, FIELD(print),
     "show a global, or a path from one; may be repeated"},
    {"no-fold", 0, NULL, FOR_STACKS, read_flag, FIELD(no_fold),
     "do not fold recursion, threads or long names"},
    {"json", 0, NULL, FOR_STACKS, read_flag, FIELD(json),
     "print the result as JSON"},
    {"output", 'o', "FILE", FOR_ONCE | FOR_CALL, read_text, FIELD(output),
     "write the result to this file; - is standard output"},
    {"output", 'o', "FILE", FOR_PROFILE, read_profile_path, FIELD(output),
     "write a .svg, .folded, .json or .txt file"},
    {"output", 'o', "FILE", FOR_WATCH, read_text, FIELD(output),
     "add the events to this file"},
    {"save", 0, "DIR", FOR_WATCH, read_text, FIELD(save),
     "also write a snapshot of each event into this folder"},
    {"save", 0, "FILE", FOR_ONCE, read_text, FIELD(save),
     "also write a snapshot, which bt reads later"},
    {"stub", 0, NULL, FOR_RUN, read_flag, FIELD(stub),
     "use QEMU's stub, where the host allows nothing else"},
    {"profile", 0, "FILE", FOR_RUN, read_profile_path, FIELD(profile),
     "sample it, into .svg, .folded, .json or .txt; - is a table"},
    {"rate", 0, "HZ", FOR_PROFILE | FOR_RUN, read_rate, FIELD(rate),
     "samples a second (default: up to 100, as the target allows)"},
    {"duration", 0, "SECONDS", FOR_PROFILE, read_seconds, FIELD(duration),
     "sample for so long (default: until Ctrl-C)"},
    {"duration", 0, "SECONDS", FOR_WATCH, read_seconds, FIELD(duration),
     "watch for so long (default: until Ctrl-C)"},
    {"socket", 0, "PATH", FOR_BT | FOR_PROFILE | FOR_CALL, read_text, FIELD(socket),
     "ask the server at this socket"},
    {"socket", 0, "PATH", FOR_SERVE, read_text, FIELD(socket),
     "listen at this socket"},
    {"wait", 0, "SECONDS", FOR_CALL, read_seconds, FIELD(wait),
     "wait so long for a server that is starting"},
    {"listen", 0, "[HOST:]PORT", FOR_SERVE, read_text, FIELD(listen),
     "listen on TCP; on loopback, unless HOST is given"},
    {"token-file", 0, "FILE", FOR_SERVE, read_text, FIELD(token_file),
     "the secret that clients on TCP must show"},
    {"stdio", 0, NULL, FOR_SERVE, read_flag, FIELD(stdio),
     "serve standard input, and end when it ends"},
    {"stats", 0, NULL, FOR_ONCE | FOR_PROFILE, read_flag, FIELD(stats),
     "report packets, round trips, bytes and halted time"},
    {"verbose", 0, NULL, FOR_TARGETS, read_flag, FIELD(verbose),
     "log packets to standard error"},
    {"help", 'h', NULL, FOR_ALL, read_flag, FIELD(help),
     "print this help"},
};
/* clang-format on */

enum { ROW_COUNT = sizeof table / sizeof *table, OPERAND = 1, FIRST_ROW_CODE = 256 };
_Static_assert(ROW_COUNT <= 64, "each row needs a bit in `given`");

/* The table in the forms that getopt_long() reads. */
struct grammar {
    struct option names[ROW_COUNT + 1];
    char letters[2 * ROW_COUNT + 3];
};

static int code_of_row(size_t index)
{
    return table[index].letter ? table[index].letter : FIRST_ROW_CODE + (int)index;
}

static const struct option_row *row_of_code(unsigned command, int code)
{
    for (size_t i = 0; i < ROW_COUNT; i++) {
        if (table[i].commands & command && code_of_row(i) == code)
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

static bool refuse_option(unsigned command, int code, const char *word, struct error *error)
{
    const struct option_row *row = row_of_code(command, optopt);
    if (row && code == ':')
        return error_set(error, ERROR_INVALID_PARAMS, "%s must be followed by %s", word,
                         row->value);
    if (row && word[1] == '-')
        return error_set(error, ERROR_INVALID_PARAMS, "--%s takes no value", row->name);
    return error_set(error, ERROR_INVALID_PARAMS, "unknown option '%s'", word);
}

/* A later value replaces an earlier one, so that a wrapper's can be overridden. */
static void warn_of_repeat(const struct option_row *row, const char *earlier, const char *text)
{
    if (earlier && strcmp(earlier, text) != 0)
        report("warning: --%s is given twice, so '%s' counts and '%s' does not", row->name, text,
               earlier);
}

struct history {
    const struct option_row **rows;
    const char **texts;
    size_t count;
};

/* The value that `text` replaces, or NULL. */
static const char *find_replaced(const struct history *history, const struct option_row *row,
                                 const char *text)
{
    bool is_list = strstr(row->help, "may be repeated"), has_key = strchr(row->value, '=');
    size_t key_size = has_key ? strcspn(text, "=") + 1 : 0;
    for (size_t i = history->count; (has_key || !is_list) && i-- > 0;) {
        if (history->rows[i] == row && strncmp(history->texts[i], text, key_size) == 0)
            return history->texts[i];
    }
    return NULL;
}

static bool take_option(const struct option_row *row, const char *text, struct options *options,
                        struct history *history, struct error *error)
{
    const char *wanted = row->read(text, (char *)options + row->field);
    options->given |= UINT64_C(1) << (row - table);
    if (wanted)
        return error_set(error, ERROR_INVALID_PARAMS, "--%s needs %s, not '%s'", row->name, wanted,
                         text);
    if (row->value) {
        warn_of_repeat(row, find_replaced(history, row, text), text);
        history->rows[history->count] = row;
        history->texts[history->count++] = text;
    }
    return true;
}

static bool allocate_words(struct word_list *list, size_t capacity)
{
    list->words = calloc(capacity, sizeof *list->words);
    return list->words != NULL;
}

static bool allocate_pairs(struct pair_list *list, size_t capacity, size_t pair_size,
                           size_t text_size)
{
    list->pairs = calloc(capacity, pair_size);
    list->keys = list->keys_end = calloc(text_size, 1);
    return list->pairs && list->keys;
}

/* Each has room for all the arguments, so that reading one cannot fail for lack of memory. */
static bool allocate_lists(struct options *options, size_t count, char **arguments)
{
    size_t text_size = 1;
    for (size_t i = 0; i < count; i++)
        text_size += strlen(arguments[i]);
    options->ram.ranges = calloc(count, sizeof *options->ram.ranges);
    return options->ram.ranges && allocate_words(&options->operands, count) &&
           allocate_words(&options->debug_dirs, count) &&
           allocate_words(&options->monitor, count) && allocate_words(&options->print, count) &&
           allocate_words(&options->until, count) &&
           allocate_pairs(&options->source_map, count, sizeof(struct path_mapping), text_size) &&
           allocate_pairs(&options->register_values, count, sizeof(struct named_value), text_size);
}

static bool parse(unsigned command, int argc, char **argv, struct options *options,
                  struct history *history, struct error *error)
{
    struct word_list *operands = &options->operands;
    struct grammar grammar;
    build_grammar(command, &grammar);
    for (;;) {
        const char *word = argv[optind];
        int code = getopt_long(argc, argv, grammar.letters, grammar.names, NULL);
        const struct option_row *row = row_of_code(command, code);
        if (code == -1)
            break;
        if (code == OPERAND)
            operands->words[operands->count++] = optarg;
        else if (!row)
            return refuse_option(command, code, word, error);
        else if (!take_option(row, optarg, options, history, error))
            return false;
    }
    while (optind < argc)
        operands->words[operands->count++] = argv[optind++];
    struct backtrace_options wanted = options_for_backtrace(options);
    return options_check_values(&wanted, error);
}

bool options_parse(unsigned command, int argc, char **argv, struct options *options,
                   struct error *error)
{
    *options = (struct options){0};
    struct history history = {calloc((size_t)argc, sizeof(const struct option_row *)),
                              calloc((size_t)argc, sizeof *history.texts), 0};
    bool parsed = history.rows && history.texts && allocate_lists(options, (size_t)argc, argv)
                      ? parse(command, argc, argv, options, &history, error)
                      : error_no_memory(error);
    free(history.rows);
    free(history.texts);
    return parsed;
}

static void free_pairs(struct pair_list *list)
{
    free(list->pairs);
    free(list->keys);
}

void options_free(struct options *options)
{
    free(options->operands.words);
    free(options->debug_dirs.words);
    free(options->monitor.words);
    free(options->print.words);
    free(options->until.words);
    free(options->ram.ranges);
    free_pairs(&options->source_map);
    free_pairs(&options->register_values);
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

void options_warn_ignored(const struct options *options, const char *names, const char *reason)
{
    for (size_t i = 0; i < ROW_COUNT; i++) {
        if (options->given >> i & 1 && word_list_has(names, table[i].name))
            report("warning: --%s is ignored, since %s", table[i].name, reason);
    }
}

struct attach_options options_for_attach(const struct options *options)
{
    return (struct attach_options){
        .sysroot = options->sysroot,
        .debug_dirs = options->debug_dirs.words,
        .debug_dir_count = options->debug_dirs.count,
        .source_map = options->source_map.pairs,
        .source_map_count = options->source_map.count,
        .arch = options->arch,
        .baud = options->baud,
        .ram = options->ram.ranges,
        .ram_count = options->ram.count,
        .registers = options->register_values.pairs,
        .register_count = options->register_values.count,
        .monitor = options->monitor.words,
        .monitor_count = options->monitor.count,
        .until = options->until.words,
        .until_count = options->until.count,
        .allow_writes = options->allow_writes,
        .share = options->share,
        .stays = options->stay,
        .verbose = options->verbose,
    };
}

struct backtrace_options options_for_backtrace(const struct options *options)
{
    return (struct backtrace_options){
        .thread = options->thread.given ? &options->thread.value : NULL,
        .max_frames = options->max_frames,
        .follows_overflow = !options->json && !options->no_fold,
        .registers = options->registers,
        .arguments = options->arguments,
        .locals = options->locals,
        .print = options->print.words,
        .print_count = options->print.count,
        .tasks = options->tasks ? TASKS_ALL : TASKS_RUNNING,
        .process = options->process,
        .snapshot = options->save != NULL,
    };
}
