#include "server/cli/text.h"

#include "arch/registry.h"
#include "server/base/aliases.h"
#include "server/base/escape.h"
#include "server/base/json.h"
#include "server/base/text_stream.h"
#include "server/cli/fold.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* SGR codes. Addresses, functions and files have the colours that GDB gives them. */
enum colour { BOLD = 1, FAINT = 2, RED = 31, GREEN = 32, YELLOW = 33, BLUE = 34, MAGENTA = 35 };

enum { LINE_WIDTH = 100 };

struct page {
    FILE *stream;
    const struct text_options *options;
    size_t address_digits;
};

static json_int_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void begin(const struct page *page, enum colour colour)
{
    if (page->options->colour)
        fprintf(page->stream, "\033[%dm", (int)colour);
}

static void end(const struct page *page)
{
    if (page->options->colour)
        fputs("\033[0m", page->stream);
}

static void put_coloured(const struct page *page, enum colour colour, const char *text)
{
    begin(page, colour);
    put_escaped(page->stream, text);
    end(page);
}

/* Writes nothing if there is no text. */
static void put_between(const struct page *page, const char *before, const char *text,
                        const char *after)
{
    if (!text)
        return;
    fputs(before, page->stream);
    put_escaped(page->stream, text);
    fputs(after, page->stream);
}

static void put_pc(const struct page *page, const json_t *frame)
{
    const char *text = json_text_at(frame, "pc");
    if (!text || strncmp(text, "0x", 2) != 0)
        return;
    size_t digits = strlen(text + 2);
    begin(page, BLUE);
    fwrite("0x0000000000000000", 1,
           2 + (digits < page->address_digits ? page->address_digits - digits : 0), page->stream);
    put_escaped(page->stream, text + 2);
    end(page);
    fputs(" in ", page->stream);
}

static const char *relative_to(const char *folder, const char *path)
{
    size_t length = folder ? strlen(folder) : 0;
    return length && strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1
                                                                               : path;
}

static void put_source(const struct page *page, const json_t *frame)
{
    fputs(" at ", page->stream);
    put_coloured(page, GREEN, relative_to(page->options->folder, json_text_at(frame, "file")));
    json_int_t line = number_at(frame, "line");
    if (line)
        fprintf(page->stream, ":%" JSON_INTEGER_FORMAT, line);
}

/* The offset counts from the symbol, so a clone such as parse.cold keeps its suffix. */
static void put_symbol_and_offset(const struct page *page, const json_t *frame, const char *name)
{
    const char *symbol = json_text_at(frame, "symbol");
    const char *suffix = symbol && *symbol ? strchr(symbol + 1, '.') : NULL;
    put_coloured(page, YELLOW, name);
    if (suffix && !strstr(name, suffix) && !strstr(symbol, "..")) /* old Rust's path separator */
        put_coloured(page, YELLOW, suffix);
    if (number_at(frame, "offset"))
        fprintf(page->stream, "+0x%" PRIx64, (uint64_t)number_at(frame, "offset"));
}

static void put_place(const struct page *page, const json_t *frame)
{
    const char *module = json_text_at(frame, "module"), *name = json_text_at(frame, "function");
    bool has_source = json_text_at(frame, "file") != NULL;
    if (!name)
        name = json_text_at(frame, "symbol");
    if (name && (has_source || json_text_is(frame, "kind", "inline"))) {
        put_coloured(page, YELLOW, name);
    } else if (name) {
        put_symbol_and_offset(page, frame, name);
    } else if (module) {
        put_escaped(page->stream, module);
        put_between(page, "+", json_text_at(frame, "fileAddress"), "");
    } else {
        fputs("unknown code", page->stream);
    }
    if (has_source)
        put_source(page, frame);
    else if (name)
        put_between(page, " (", module, ")");
}

static void put_boundary(const struct page *page, const char *label, const json_t *cause)
{
    const char *name = json_text_at(cause, "name");
    put_coloured(page, MAGENTA, label);
    if (name) {
        fputc(' ', page->stream);
        put_coloured(page, RED, name);
    }
    put_between(page, " (address ", json_text_at(cause, "address"), ")");
    put_between(page, name ? ": " : " ", json_text_at(cause, "message"), "");
}

static void put_registers(const struct page *page, json_t *registers)
{
    static const char indent[] = "       ";
    size_t column = 0;
    const char *name;
    json_t *value;
    json_object_foreach(registers, name, value)
    {
        size_t width = strlen(name) + json_string_length(value) + 2;
        if (column == 0 || column + width > LINE_WIDTH) {
            fprintf(page->stream, "\n%s", indent);
            column = strlen(indent);
        }
        put_between(page, " ", name, "=");
        put_between(page, "", json_string_value(value), "");
        column += width;
    }
}

static void put_frame(const struct page *page, const json_t *frame, size_t number)
{
    const char *kind = json_text_at(frame, "kind");
    kind = kind ? kind : "call";
    fprintf(page->stream, "#%-2zu ", number);
    if (strcmp(kind, "signal") == 0) {
        put_boundary(page, "<signal handler called>", json_object_get(frame, "cause"));
    } else if (strcmp(kind, "exception") == 0) {
        put_boundary(page, "<exception handler called>", json_object_get(frame, "cause"));
    } else {
        put_pc(page, frame);
        put_place(page, frame);
        put_escaped(page->stream, aliases_text(frame, (char[ALIASES_TEXT_SIZE]){0}));
    }
    if (strcmp(kind, "inline") == 0)
        put_coloured(page, FAINT, " (inlined)");
    if (strcmp(kind, "tailcall") == 0)
        put_coloured(page, FAINT, " (tail call)");
    if (json_is_true(json_object_get(frame, "guess")))
        put_coloured(page, RED, " (guess)");
    put_registers(page, json_object_get(frame, "registers"));
    fputc('\n', page->stream);
}

static void put_cycle(const struct page *page, size_t first_hidden, struct cycle cycle)
{
    begin(page, FAINT);
    fprintf(page->stream, "    ... #%zu to #%zu: ", first_hidden,
            first_hidden + cycle.period * cycle.repeats - 1);
    if (cycle.period == 1)
        fprintf(page->stream, "the frame above repeats %zu more times", cycle.repeats);
    else
        fprintf(page->stream, "the %zu frames above repeat %zu more times", cycle.period,
                cycle.repeats);
    end(page);
    fputc('\n', page->stream);
}

/* Rust's `main` is CRATE::main, which the run-time calls from a `main` of its own. */
static size_t without_rust_runtime(const json_t *frames, size_t count)
{
    static const char runtime[] = "std::rt::lang_start";
    const char *callee =
        count > 1 ? json_text_at(json_array_get(frames, count - 2), "function") : NULL;
    if (!callee || strncmp(callee, runtime, strlen(runtime)) != 0)
        return count;
    for (size_t i = count - 1; i > 0; i--) {
        const char *function = json_text_at(json_array_get(frames, i - 1), "function");
        const char *path = function ? strchr(function, ':') : NULL;
        if (path && strcmp(path, "::main") == 0)
            return i;
    }
    return count;
}

/* The number of frames up to the outermost `main`, or 0 if the stack does not reach one. A guess
 * is no reason to hide the rest, and neither is a stack that was cut short in a recursive main. */
static size_t frames_through_main(const json_t *thread)
{
    const json_t *frames = json_object_get(thread, "frames");
    size_t total = json_array_size(frames), count = total;
    while (count > 0 && !json_text_is(json_array_get(frames, count - 1), "function", "main"))
        count--;
    if (count == 0 || json_is_true(json_object_get(json_array_get(frames, count - 1), "guess")))
        return 0;
    bool recursive =
        count > 1 && json_text_is(json_array_get(frames, count - 2), "function", "main");
    return recursive && count == total ? 0 : without_rust_runtime(frames, count);
}

static void put_ending(const struct page *page, const json_t *ending)
{
    const char *reason = json_text_at(ending, "reason"), *message = json_text_at(ending, "message");
    if (!reason || strcmp(reason, "outermost") == 0)
        return;
    put_coloured(page, RED, "Backtrace stopped:");
    put_between(page, " ", message ? message : reason, "\n");
}

static void put_stack(const struct page *page, const json_t *thread)
{
    const json_t *frames = json_object_get(thread, "frames");
    size_t through_main = frames_through_main(thread);
    size_t count = through_main ? through_main : json_array_size(frames);
    for (size_t i = 0; i < count;) {
        struct cycle cycle =
            page->options->fold ? fold_recursion(frames, i, count) : (struct cycle){.period = 1};
        for (size_t shown = 0; shown < cycle.period; shown++, i++)
            put_frame(page, json_array_get(frames, i), i);
        if (cycle.repeats)
            put_cycle(page, i, cycle);
        i += cycle.period * cycle.repeats;
    }
    if (!through_main)
        put_ending(page, json_object_get(thread, "end"));
}

/* Neighbours with one name share it: Threads 2, 3 "worker", 4 "logger". */
static void put_thread_names(const struct page *page, const json_t *threads,
                             const struct thread_link *links, size_t index)
{
    size_t count = 0;
    begin(page, BOLD);
    fputs(links[index].next ? "Threads" : "Thread", page->stream);
    do {
        const json_t *thread = json_array_get(threads, index);
        const char *name = json_text_at(thread, "name");
        fprintf(page->stream, "%s %" JSON_INTEGER_FORMAT, count++ ? "," : "",
                number_at(thread, "id"));
        index = links[index].next;
        if (name && !(index && json_text_is(json_array_get(threads, index), "name", name)))
            put_between(page, " \"", name, "\"");
    } while (index);
    end(page);
    if (count > 1)
        fprintf(page->stream, " (%zu threads with the same stack)", count);
}

static void put_signal(const struct page *page, const char *signal)
{
    bool chosen = page->options->thread_chosen;
    fputs(chosen ? " of a target stopped by " : " stopped by ", page->stream);
    put_coloured(page, RED, signal);
}

static bool put_threads(const struct page *page, const json_t *threads, const char *signal)
{
    size_t count = json_array_size(threads);
    struct thread_link *links = calloc(count + 1, sizeof *links);
    bool linked = links && (!page->options->fold || fold_threads(threads, signal ? 1 : 0, links));
    for (size_t i = 0; linked && i < count; i++) {
        const json_t *thread = json_array_get(threads, i);
        if (links[i].follows)
            continue;
        if (i > 0)
            fputc('\n', page->stream);
        put_thread_names(page, threads, links, i);
        if (i == 0 && signal)
            put_signal(page, signal);
        if (json_is_true(json_object_get(thread, "unstable")))
            put_coloured(page, RED, " (unstable: not stopped by the stub)");
        fputc('\n', page->stream);
        put_stack(page, thread);
    }
    free(links);
    return linked;
}

char *text_of_backtrace(const json_t *result, const struct text_options *options, size_t *size)
{
    const char *arch_name = json_text_at(result, "arch");
    const struct arch *arch = arch_name ? arch_by_name(arch_name) : NULL;
    struct text_stream stream;
    if (!text_stream_open(&stream))
        return NULL;
    struct page page = {
        .stream = stream.file,
        .options = options,
        .address_digits = arch ? 2 * (size_t)arch->word_size : 8,
    };
    bool complete =
        put_threads(&page, json_object_get(result, "threads"), json_text_at(result, "signal"));
    char *text = text_stream_close(&stream, complete);
    *size = stream.size;
    return text;
}
