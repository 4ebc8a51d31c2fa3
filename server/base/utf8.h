/* Text from a target or a file need not be UTF-8, but all that we give out is. */
#ifndef SERVER_BASE_UTF8_H
#define SERVER_BASE_UTF8_H

#include "unwind/arena.h"

/* Copies `text`, with U+FFFD for each byte that is not UTF-8. Gives the size of the copy, its NUL
 * included; with NULL for `mended` it only measures. */
size_t utf8_mend(char *mended, const char *text);

/* A copy that is so mended. NULL for NULL, and when out of memory. */
const char *arena_text(struct arena *arena, const char *text);

#endif
