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

struct place_parts place_parse(char *text)
{
    struct place_parts parts = {0};
    uint64_t number;
    text = trim(text);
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
    text = trim(text);
    cut_parameters(text);
    parts.function = trim(strncmp(text, "::", 2) == 0 ? text + 2 : text);
    return parts;
}
