/* A line of a source file, to quote in a report. */
#ifndef SERVER_CLI_SOURCE_LINE_H
#define SERVER_CLI_SOURCE_LINE_H

#include "server/stacks/backtrace.h"

enum { QUOTED_SIZE = 160 };

struct source_line {
    char text[3 * QUOTED_SIZE + sizeof "..."]; /* without its indent, and mended to UTF-8 */
    bool is_newer;                             /* the file has changed since its module was built */
};

/* `programs` ends with NULL, and may hold the path of the code's module. False unless a regular
 * file of text has the line, and that is not blank. */
bool source_line_read(const struct named_code *code, const char *const *programs,
                      struct source_line *line);

#endif
