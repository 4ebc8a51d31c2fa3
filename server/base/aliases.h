/* How people are told that a frame's function is one of several. */
#ifndef SERVER_BASE_ALIASES_H
#define SERVER_BASE_ALIASES_H

#include <jansson.h>

enum { ALIASES_TEXT_SIZE = 256 };

/* " (or b, c and 5 more)" for a frame of a result that has `aliases`, and otherwise "". */
const char *aliases_text(const json_t *frame, char text[ALIASES_TEXT_SIZE]);

#endif
