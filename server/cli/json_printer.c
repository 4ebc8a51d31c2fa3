#include "server/cli/json_printer.h"

#include "server/base/json_writer.h"

/* Jansson lets the C1 controls through, unless it is held to ASCII. Pipes reach screens too. */
enum { JSON_FLAGS = JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12), INDENT = 2 };

struct indenter {
    FILE *stream;
    int depth;
    bool is_quoted, is_escaped, has_just_opened;
};

static void break_line(const struct indenter *indenter)
{
    fprintf(indenter->stream, "\n%*s", indenter->depth * INDENT, "");
}

static void put_indented(struct indenter *indenter, char next)
{
    bool is_mark = !indenter->is_quoted, closes = is_mark && (next == '}' || next == ']');
    indenter->depth -= closes;
    if (closes != indenter->has_just_opened) /* what is empty stays on its line */
        break_line(indenter);
    fputc(next, indenter->stream);
    indenter->has_just_opened = is_mark && (next == '{' || next == '[');
    indenter->depth += indenter->has_just_opened;
    if (is_mark && next == ',')
        break_line(indenter);
    if (is_mark && next == ':')
        fputc(' ', indenter->stream);
    indenter->is_quoted ^= next == '"' && !indenter->is_escaped;
    indenter->is_escaped = next == '\\' && !indenter->is_escaped;
}

bool json_print(FILE *stream, const json_t *value, bool indented)
{
    struct json_spool spool;
    struct indenter indenter = {.stream = stream};
    const char *bytes;
    size_t size;
    bool spelled = json_spool_open(&spool, value, JSON_FLAGS);
    while (spelled && !ferror(stream) && (spelled = json_spool_next(&spool, &bytes, &size)) &&
           size > 0) {
        for (size_t i = 0; indented && i < size; i++)
            put_indented(&indenter, bytes[i]);
        if (!indented)
            fwrite(bytes, 1, size, stream);
    }
    json_spool_close(&spool);
    fputc('\n', stream);
    return spelled;
}
