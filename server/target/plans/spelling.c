#include "server/target/plans/spelling.h"

#include "server/base/json.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

/* Takes off spaces, and a pair of quotes. */
static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    if (length < 2 || !strchr("'\"", *text) || strchr(text + 1, *text) != text + length - 1)
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static bool ends_with(const char *text, const char *end, const char *word)
{
    size_t length = strlen(word);
    return (size_t)(end - text) >= length && strncmp(end - length, word, length) == 0;
}

/* Cuts a number off the end, with the `separator` before it. */
static bool cut_number(char *text, char separator, uint64_t *number)
{
    char *last = strrchr(text, separator);
    if (!last || last == text || !parse_address(last + 1 + strspn(last + 1, " "), number))
        return false;
    *last = '\0';
    return true;
}

static void cut_parameters(char *name)
{
    char *end = name + strlen(name);
    if (ends_with(name, end, ") const"))
        end -= strlen(" const");
    if (!ends_with(name, end, ")"))
        return;
    unsigned depth = 0;
    do {
        end--;
        depth += (unsigned)((*end == ')') - (*end == '('));
    } while (depth && end > name);
    if (end > name && !ends_with(name, end, "operator"))
        *end = '\0';
}

/* The colon after a file's name. C++ has colons in pairs, and in brackets; a drive has a slash. */
static char *find_file_end(char *text)
{
    for (char *next = text; *next && *next != '[' && *next != '<'; next++) {
        if (next[0] == ':' && next[1] == ':')
            return NULL;
        if (next[0] == ':' && next[1] != '/' && next[1] != '\\')
            return memchr(text, '.', (size_t)(next - text)) ? next : NULL;
    }
    return NULL;
}

static void take_function(char *text, struct place_parts *parts)
{
    text = trim(text);
    cut_parameters(text);
    parts->function = trim(strncmp(text, "::", 2) == 0 ? text + 2 : text);
}

static bool is_option(const char *word, size_t length, const char *option)
{
    return length > 0 && strncmp(word, option, length) == 0;
}

/* GDB's `-source FILE -line N` and `-function NAME`, which may be shortened. */
static struct place_parts parse_explicit(char *text)
{
    struct place_parts parts = {0};
    bool is_sound = true;
    uint64_t line = 0;
    for (char *word = text + 1, *end; word; word = end ? end + strlen(" -") : NULL) {
        if ((end = strstr(word, " -")))
            *end = '\0';
        size_t length = strcspn(word, " ");
        char *value = trim(word + length);
        if (is_option(word, length, "source"))
            parts.file = value;
        else if (is_option(word, length, "line"))
            is_sound &= parse_address(value, &line);
        else if (!is_option(word, length, "function") && !is_option(word, length, "qualified"))
            is_sound = false;
        else if (*value)
            take_function(value, &parts);
    }
    parts.line = line < UINT_MAX ? (unsigned)line : UINT_MAX;
    if (!is_sound || (parts.function ? line > 0 : !parts.file || line == 0))
        parts.flaw = "needs -function, or else -source with -line";
    return parts;
}

/* No code lies so low that people would not write its address in hex. */
static bool is_line_number(const char *text)
{
    return strlen(text) <= strlen("99999") && *text > '0' && !text[strspn(text, "0123456789")];
}

struct place_parts place_parse(char *text)
{
    struct place_parts parts = {0};
    uint64_t number;
    text = trim(text);
    if (*text == '-')
        return parse_explicit(text);
    if (is_line_number(text))
        parts.flaw = "is a line of no file; write FILE:LINE, or *ADDRESS";
    else if (strstr(text, " if ") && !strchr(text, '/'))
        parts.flaw = "has a condition, which farstack cannot test; leave that out";
    parts.is_exact = *text == '*' || *text == '&';
    text = trim(text + strspn(text, "*& "));
    if (parse_address(text, &parts.address))
        return parts;
    parts.address = 0;
    if (ends_with(text, text + strlen(text), ":"))
        text[strlen(text) - 1] = '\0';
    if (cut_number(text, ':', &number)) {
        uint64_t before_column;
        number = cut_number(text, ':', &before_column) ? before_column : number;
        parts.line = number < UINT_MAX ? (unsigned)number : UINT_MAX;
        parts.file = trim(text);
        return parts;
    }
    char *file_end = find_file_end(text);
    if (file_end) {
        *file_end = '\0';
        parts.file = trim(text);
        text = file_end + 1;
    }
    if (cut_number(text, '+', &number)) {
        parts.address = number;
        parts.is_exact = true;
    }
    take_function(text, &parts);
    return parts;
}
