#include "server/values/path.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define GRAMMAR "an expression is a name with . -> [N] * and &"

struct parser {
    struct value_path *path;
    size_t at;
    unsigned depth;
    struct error *error;
};

bool path_fail(const struct value_path *path, size_t at, enum error_kind kind, struct error *error,
               const char *format, ...)
{
    enum { SHOWN = 200 };
    char cause[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return error_set(error, kind, "'%.*s%s', column %zu: %s", SHOWN, path->text,
                     strlen(path->text) > SHOWN ? "..." : "", at + 1, cause);
}

static const char *rest_of(struct parser *parser)
{
    parser->at += strspn(parser->path->text + parser->at, BLANKS);
    return parser->path->text + parser->at;
}

static bool take(struct parser *parser, const char *token)
{
    bool is_there = strncmp(rest_of(parser), token, strlen(token)) == 0;
    parser->at += is_there ? strlen(token) : 0;
    return is_there;
}

static bool expect(struct parser *parser, const char *wanted)
{
    return path_fail(parser->path, parser->at, ERROR_INVALID_PARAMS, parser->error,
                     "expected %s; " GRAMMAR, wanted);
}

static bool refuse_length(struct parser *parser)
{
    return path_fail(parser->path, parser->at, ERROR_INVALID_PARAMS, parser->error,
                     "an expression has at most %d steps", PATH_STEP_LIMIT);
}

static bool add(struct parser *parser, struct path_step step)
{
    struct value_path *path = parser->path;
    if (path->count == PATH_STEP_LIMIT)
        return refuse_length(parser);
    path->steps[path->count++] = step;
    return true;
}

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    for (char letter; (letter = text[length]); length++) {
        bool is_letter = (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z';
        if (!is_letter && !is_digit(letter) && letter != '_' && letter != '$' && !(letter & 0x80))
            break;
    }
    return length;
}

/* Of a template's arguments, with their brackets; 0 if there are none. */
static size_t arguments_length(const char *text)
{
    size_t length = 0;
    for (int depth = 0; *text == '<' && text[length];) {
        depth += (text[length] == '<') - (text[length] == '>');
        length++;
        if (depth == 0)
            return length;
    }
    return 0;
}

static bool parse_name(struct parser *parser)
{
    const char *start = rest_of(parser);
    struct path_step step = {.kind = PATH_NAME, .at = parser->at};
    do {
        step.length += strncmp(start + step.length, "::", 2) == 0 ? 2 : 0;
        parser->at = step.at + step.length;
        size_t length = word_length(start + step.length);
        if (length == 0 || is_digit(start[step.length]))
            return expect(parser, "a name");
        step.length += length + arguments_length(start + step.length + length);
    } while (strncmp(start + step.length, "::", 2) == 0);
    parser->at = step.at + step.length;
    return add(parser, step);
}

/* The members of Rust's tuples are numbers. */
static bool parse_member(struct parser *parser)
{
    size_t length = word_length(rest_of(parser));
    struct path_step step = {.kind = PATH_MEMBER, .at = parser->at, .length = length};
    parser->at += length;
    return length ? add(parser, step) : expect(parser, "a member's name");
}

static bool parse_index(struct parser *parser)
{
    const char *start = rest_of(parser), *digits = start + (*start == '-');
    struct path_step step = {.kind = PATH_INDEX, .at = parser->at};
    char *end;
    errno = 0;
    step.index = strtoll(start, &end, digits[0] == '0' && (digits[1] | 0x20) == 'x' ? 16 : 10);
    if (!is_digit(*digits) || errno)
        return expect(parser, errno == ERANGE ? "a smaller number" : "a number");
    parser->at += (size_t)(end - start);
    return take(parser, "]") ? add(parser, step) : expect(parser, "']'");
}

static bool parse_unary(struct parser *parser);

static bool parse_postfix(struct parser *parser)
{
    bool parsed = take(parser, "(")
                      ? parse_unary(parser) && (take(parser, ")") || expect(parser, "')'"))
                      : parse_name(parser);
    while (parsed) {
        if (take(parser, ".") || take(parser, "->"))
            parsed = parse_member(parser);
        else if (take(parser, "["))
            parsed = parse_index(parser);
        else
            break;
    }
    return parsed;
}

static bool parse_unary(struct parser *parser)
{
    char mark = *rest_of(parser);
    struct path_step step = {.kind = mark == '*' ? PATH_TARGET : PATH_ADDRESS, .at = parser->at};
    if (parser->depth == PATH_STEP_LIMIT)
        return refuse_length(parser);
    parser->depth++;
    bool parsed = take(parser, "*") || take(parser, "&") ? parse_unary(parser) && add(parser, step)
                                                         : parse_postfix(parser);
    parser->depth--;
    return parsed;
}

bool path_parse(struct value_path *path, const char *text, struct error *error)
{
    struct parser parser = {.path = path, .error = error};
    path->text = text;
    path->count = 0;
    if (strlen(text) > EXPRESSION_LENGTH_LIMIT)
        return path_fail(path, EXPRESSION_LENGTH_LIMIT, ERROR_INVALID_PARAMS, error,
                         "an expression has at most %d bytes", EXPRESSION_LENGTH_LIMIT);
    return parse_unary(&parser) && (!*rest_of(&parser) || expect(&parser, "the end"));
}
