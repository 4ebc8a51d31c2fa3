/* The text of a value as it is written, and the spelling of what needs no target. */
#ifndef SERVER_VALUES_LINE_H
#define SERVER_VALUES_LINE_H

#include "server/base/error.h"
#include "unwind/debuginfo/location.h"

enum { LINE_SIZE = 16 << 10 };

/* What does not fit is dropped. */
struct line {
    size_t length;
    char text[LINE_SIZE];
};

PRINTF_LIKE(2) void line_add(struct line *line, const char *format, ...);
void line_put(struct line *line, const char *text); /* quicker */
void line_cut(struct line *line, size_t length);

void line_add_integer(struct line *line, struct number number, unsigned bits, bool is_signed);
/* With the fewest digits that tell it from its neighbours. False for a format that we lack. */
bool line_add_float(struct line *line, const struct arch *arch, const struct type *type,
                    struct number number);
/* By its names, also as a set of flags. `enumerators` may be NULL. */
void line_add_enum(struct line *line, const struct members *enumerators, struct number number,
                   unsigned bits, bool is_signed);
/* In quotes, with escapes. The units are those of UTF-8, UTF-16 or UTF-32, by their size. */
void line_add_quoted(struct line *line, char quote, const uint32_t *units, size_t count,
                     size_t unit_size);

#endif
