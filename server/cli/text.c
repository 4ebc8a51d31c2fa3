#include "server/cli/text.h"

#include "server/base/escape.h"
#include "server/cli/fold.h"
#include "server/cli/shorten.h"
#include "server/cli/source_line.h"
#include "server/cli/text_tasks.h"
#include "server/cli/text_values.h"
#include "unwind/arch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* SGR codes. Addresses, functions and files have the colours that GDB gives them. */
enum colour { BOLD = 1, FAINT = 2, RED = 31, GREEN = 32, YELLOW = 33, BLUE = 34, MAGENTA = 35 };

enum { LINE_WIDTH = 100 };
/* How far from a fault a frame may be whose line is quoted, as that of a call of abort(). */
enum { QUOTE_REACH = 16 };

struct page {
    FILE *stream;
    const struct text_options *options;
    int address_digits;
};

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

static void put_pc(const struct page *page, uint64_t pc)
{
    begin(page, BLUE);
    fprintf(page->stream, "0x%0*" PRIx64, page->address_digits, pc);
    end(page);
    fputs(" in ", page->stream);
}

static const char *relative_to(const char *folder, const char *path)
{
    size_t length = folder ? strlen(folder) : 0;
    return length && strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1
                                                                               : path;
}

static void put_source(const struct page *page, const struct named_code *code)
{
    fputs(" at ", page->stream);
    put_coloured(page, GREEN, relative_to(page->options->folder, code->file));
    if (code->line)
        fprintf(page->stream, ":%u", code->line);
}

/* The offset counts from the symbol, so a clone such as parse.cold keeps its suffix. */
static void put_symbol_and_offset(const struct page *page, const struct named_code *code,
                                  const char *name)
{
    const char *symbol = code->symbol;
    const char *suffix = symbol && *symbol ? strchr(symbol + 1, '.') : NULL;
    put_coloured(page, YELLOW, name);
    if (suffix && !strstr(name, suffix) && !strstr(symbol, "..")) /* old Rust's path separator */
        put_coloured(page, YELLOW, suffix);
    if (code->offset)
        fprintf(page->stream, "+0x%" PRIx64, code->offset);
}

static void put_place(const struct page *page, const struct named_frame *frame)
{
    const struct named_code *code = frame->code;
    const char *name = code->function ? code->function : code->symbol;
    char shortened[SHORT_NAME_SIZE];
    if (name && page->options->fold)
        name = shorten_name(name, shortened);
    if (name && (code->file || code->role == ROLE_INLINE)) {
        put_coloured(page, YELLOW, name);
    } else if (name) {
        put_symbol_and_offset(page, code, name);
    } else if (code->module) {
        put_escaped(page->stream, code->module);
        fprintf(page->stream, "+0x%" PRIx64, code->file_address);
    } else {
        fputs("unknown code", page->stream);
    }
    values_print_arguments(page->stream, frame->values);
    if (code->file)
        put_source(page, code);
    else if (name)
        put_between(page, " (", code->module, ")");
}

/* What follows its name. */
static void put_cause(const struct page *page, const struct named_cause *cause)
{
    if (cause->has_address)
        fprintf(page->stream, " (address 0x%" PRIx64 ")", cause->address);
    put_between(page, cause->name ? ": " : " ", cause->message, "");
}

static void put_boundary(const struct page *page, const char *label,
                         const struct named_cause *cause)
{
    put_coloured(page, MAGENTA, label);
    if (cause->name) {
        fputc(' ', page->stream);
        put_coloured(page, RED, cause->name);
    }
    put_cause(page, cause);
}

static void put_registers(const struct page *page, const struct named_register *each)
{
    static const char indent[] = "       ";
    for (size_t column = 0; each && each->name; each++) {
        char value[24];
        snprintf(value, sizeof value, "=0x%" PRIx64, each->value);
        size_t width = 1 + strlen(each->name) + strlen(value);
        if (column == 0 || column + width > LINE_WIDTH) {
            fprintf(page->stream, "\n%s", indent);
            column = strlen(indent);
        }
        put_between(page, " ", each->name, value);
        column += width;
    }
}

static void put_frame(const struct page *page, const struct named_frame *frame, size_t number)
{
    const struct named_code *code = frame->code;
    fprintf(page->stream, "#%-2zu ", number);
    if (frame->cause) {
        put_boundary(page, boundary_label(code->role), frame->cause);
    } else {
        char others[ALIASES_TEXT_SIZE];
        put_pc(page, code->pc);
        put_place(page, frame);
        put_escaped(page->stream, aliases_text(code, others));
    }
    if (code->role == ROLE_INLINE)
        put_coloured(page, FAINT, " (inlined)");
    if (code->role == ROLE_TAIL_CALL)
        put_coloured(page, FAINT, " (tail call)");
    if (code->guess)
        put_coloured(page, RED, " (guess)");
    put_registers(page, frame->registers);
    fputc('\n', page->stream);
}

static bool put_source_line(const struct page *page, const struct named_code *code)
{
    struct source_line line;
    if (code->guess || !source_line_read(code, page->options->programs, &line))
        return false;
    fprintf(page->stream, "    %u | ", code->line);
    put_coloured(page, BOLD, line.text);
    if (line.is_newer)
        put_coloured(page, RED, " (the file is newer than the program)");
    fputc('\n', page->stream);
    return true;
}

/* The line in the program that led into such a header says more. */
static bool is_of_system_header(const struct named_code *code)
{
    const char *file = code->file ? code->file : "";
    return strstr(file, "/include/c++/") || strstr(file, "/usr/include/");
}

static void put_omission(const struct page *page, const struct named_omission *omission)
{
    begin(page, FAINT);
    fprintf(page->stream, "    ... #%zu to #%zu are left out; --max-frames shows them",
            omission->at, omission->at + omission->count - 1);
    end(page);
    fputc('\n', page->stream);
}

static void put_cycle(const struct page *page, size_t first_hidden, struct cycle cycle,
                      size_t omitted)
{
    size_t hidden = cycle.period * cycle.repeats + omitted;
    begin(page, FAINT);
    fprintf(page->stream, "    ... #%zu to #%zu: ", first_hidden, first_hidden + hidden - 1);
    if (cycle.period == 1)
        fprintf(page->stream, "the frame above repeats %zu more times", hidden);
    else
        fprintf(page->stream, "the %zu frames above repeat %zu more times", cycle.period,
                cycle.period ? hidden / cycle.period : 0);
    fputs(cycle.ignores_values ? ", values aside" : "", page->stream);
    end(page);
    fputc('\n', page->stream);
}

/* Rust's `main` is CRATE::main, which the run-time calls from a `main` of its own. */
static size_t without_rust_runtime(const struct named_frame *frames, size_t count)
{
    static const char runtime[] = "std::rt::lang_start";
    const char *callee = count > 1 ? frames[count - 2].code->function : NULL;
    if (!callee || strncmp(callee, runtime, strlen(runtime)) != 0)
        return count;
    for (size_t i = count - 1; i > 0; i--) {
        const char *function = frames[i - 1].code->function;
        const char *path = function ? strchr(function, ':') : NULL;
        if (path && strcmp(path, "::main") == 0)
            return i;
    }
    return count;
}

static bool is_main(const struct named_frame *frame)
{
    return same_text(frame->code->function, "main");
}

/* The number of frames up to the outermost `main`, or 0 if the stack does not reach one. A guess
 * is no reason to hide the rest, and neither is a stack that was cut short in a recursive main. */
static size_t frames_through_main(const struct named_stack *stack)
{
    const struct named_frame *frames = stack->frames;
    size_t count = stack->count;
    while (count > 0 && !is_main(&frames[count - 1]))
        count--;
    if (count == 0 || frames[count - 1].code->guess)
        return 0;
    bool recursive = count > 1 && is_main(&frames[count - 2]);
    return recursive && count == stack->count ? 0 : without_rust_runtime(frames, count);
}

static void put_ending(const struct page *page, const struct named_stack *stack)
{
    if (stack->end == END_OUTERMOST)
        return;
    put_coloured(page, RED, "Backtrace stopped:");
    put_between(page, " ", stack->end_message, "\n");
}

static void put_stack(const struct page *page, const struct named_stack *stack)
{
    const struct named_frame *frames = stack->frames;
    size_t through_main = frames_through_main(stack);
    size_t count = through_main ? through_main : stack->count;
    size_t skipped = 0, quotes_before = stack->cause ? QUOTE_REACH : 0;
    for (size_t i = 0; i < count;) {
        if (i == stack->omission.at && (skipped = stack->omission.count) > 0)
            put_omission(page, &stack->omission);
        size_t omitted = 0;
        struct cycle cycle = page->options->fold ? fold_stack(stack, i, count, &omitted)
                                                 : (struct cycle){.shown = 1};
        for (size_t shown = 0; shown < cycle.shown; shown++, i++) {
            const struct named_cause *cause = frames[i].cause;
            put_frame(page, &frames[i], i + skipped);
            if (cause && cause->has_address)
                quotes_before = i + 1 + QUOTE_REACH;
            else if (i < quotes_before && is_of_system_header(frames[i].code))
                quotes_before++;
            else if (i < quotes_before && put_source_line(page, frames[i].code))
                quotes_before = 0;
            values_print_locals(page->stream, frames[i].values);
        }
        if (cycle.repeats)
            put_cycle(page, i + skipped, cycle, omitted);
        i += cycle.period * cycle.repeats;
        skipped += omitted;
    }
    if (!through_main)
        put_ending(page, stack);
}

/* Neighbours with one name share it: Threads 2, 3 "worker", 4 "logger". */
static void put_thread_names(const struct page *page, const struct named_stack *threads,
                             const struct thread_link *links, size_t index)
{
    size_t count = 0;
    begin(page, BOLD);
    fputs(links[index].next ? "Threads" : "Thread", page->stream);
    do {
        const char *name = threads[index].name;
        fprintf(page->stream, "%s %" PRId64, count++ ? "," : "", threads[index].id);
        index = links[index].next;
        if (name && !(index && same_text(threads[index].name, name)))
            put_between(page, " \"", name, "\"");
    } while (index);
    end(page);
    if (count > 1)
        fprintf(page->stream, " (%zu threads with the same stack)", count);
}

static void put_signal(const struct page *page, const char *signal, const struct named_cause *cause)
{
    bool is_another = page->options->thread_chosen && !cause;
    fputs(is_another ? " of a target stopped by " : " stopped by ", page->stream);
    put_coloured(page, RED, signal);
    if (cause)
        put_cause(page, cause);
}

static void put_resting(const struct page *page, const struct backtrace *backtrace,
                        const struct thread_link *links, size_t printed_before)
{
    for (size_t i = 0, count = 0; i < backtrace->count; i++) {
        if (links[i].follows || !tasks_group_rests(backtrace, links, i))
            continue;
        if (count++ == 0)
            fprintf(page->stream, "%sThe kernel's idle threads:\n", printed_before ? "\n" : "");
        put_thread_names(page, backtrace->threads, links, i);
        fputc('\n', page->stream);
    }
}

bool backtrace_print_text(FILE *stream, const struct backtrace *backtrace,
                          const struct text_options *options)
{
    const struct page page = {
        .stream = stream,
        .options = options,
        .address_digits = backtrace->arch ? 2 * backtrace->arch->word_size : 8,
    };
    const char *signal = backtrace->stop.signal;
    struct thread_link *links = calloc(backtrace->count + 1, sizeof *links);
    bool linked = links && (!options->fold || fold_threads(backtrace, *signal ? 1 : 0, links));
    bool is_brief = options->fold && !options->thread_chosen;
    size_t printed = 0;
    if (linked)
        tasks_print_findings(stream, backtrace);
    for (size_t i = 0; linked && i < backtrace->count; i++) {
        if (links[i].follows || (is_brief && tasks_group_rests(backtrace, links, i)))
            continue;
        if (printed++ > 0)
            fputc('\n', stream);
        put_thread_names(&page, backtrace->threads, links, i);
        if (i == 0 && *signal)
            put_signal(&page, signal, backtrace->threads->cause);
        if (backtrace->threads[i].unstable)
            put_coloured(&page, RED, " (unstable: not stopped by the stub)");
        fputc('\n', stream);
        bool is_idle = tasks_print_group(stream, backtrace, links, i);
        if (!is_idle || !is_brief)
            put_stack(&page, &backtrace->threads[i]);
    }
    if (linked && is_brief)
        put_resting(&page, backtrace, links, printed);
    values_print_expressions(stream, linked ? backtrace->printed : NULL);
    free(links);
    return linked;
}
