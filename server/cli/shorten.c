#include "server/cli/shorten.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { LONGEST_NAME = 120, DEEPEST_KEPT = 3, DEPTH_LIMIT = 64 };

static bool is_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || letter & 0x80;
}

/* How many bytes at `at` hold no bracket, whatever they look like. */
static size_t plain_length(const char *name, const char *at)
{
    static const char word[] = "operator";
    static const char *const signs[] = {"<=>", "<<=", ">>=", "->*", "<<",
                                        ">>",  "<=",  ">=",  "<",   ">"};
    size_t size = strlen(word);
    if (strncmp(at, word, size) == 0 && (at == name || !is_word(at[-1]))) {
        for (size_t i = 0; i < sizeof signs / sizeof *signs; i++) {
            if (strncmp(at + size, signs[i], strlen(signs[i])) == 0)
                return size + strlen(signs[i]);
        }
    }
    return strncmp(at, "->", 2) == 0 ? 2 : *at != '<' && *at != '>';
}

struct copy {
    char *text;
    size_t length; /* which may be more than fits */
};

static void add(struct copy *copy, const char *text, size_t size)
{
    if (copy->length + size < SHORT_NAME_SIZE) {
        memcpy(copy->text + copy->length, text, size);
        copy->text[copy->length + size] = '\0';
    }
    copy->length += size;
}

/* Rust's "<T as Trait>" and gcc's "<lambda()>" hold a name, and no arguments. */
static bool opens_arguments(const char *name, const char *at)
{
    return at > name && (is_word(at[-1]) || strchr(")]", at[-1]) ||
                         (at > name + 1 && at[-1] == ' ' && at[-2] == '<'));
}

/* Keeps so many levels of arguments. False if the brackets do not match. */
static bool keep_levels(const char *name, size_t levels, struct copy *copy)
{
    uint64_t are_arguments = 0; /* a bit for each open bracket that is kept, the last lowest */
    size_t depth = 0, hidden = 0;
    for (const char *at = name; *at;) {
        size_t size = plain_length(name, at);
        bool opens = size == 0 && *at == '<', closes = size == 0 && !opens;
        if (hidden > 0) {
            hidden = hidden + opens - closes;
        } else if (opens && opens_arguments(name, at) &&
                   (size_t)__builtin_popcountll(are_arguments) == levels) {
            add(copy, "<...>", strlen("<...>"));
            hidden = 1;
        } else if ((opens && depth == DEPTH_LIMIT) || (closes && depth == 0)) {
            return false;
        } else {
            add(copy, at, size ? size : 1);
            depth = depth + opens - closes;
            are_arguments =
                opens ? are_arguments << 1 | opens_arguments(name, at) : are_arguments >> closes;
        }
        at += size ? size : 1;
    }
    return depth == 0 && hidden == 0;
}

const char *shorten_name(const char *name, char room[SHORT_NAME_SIZE])
{
    if (strlen(name) <= LONGEST_NAME)
        return name;
    for (size_t levels = DEEPEST_KEPT;; levels--) {
        struct copy copy = {room, 0};
        if (!keep_levels(name, levels, &copy))
            return name;
        if (copy.length <= LONGEST_NAME || levels == 0)
            return copy.length < SHORT_NAME_SIZE ? room : name;
    }
}
