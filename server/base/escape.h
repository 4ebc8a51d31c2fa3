/* Keeps text from a target or a file from acting on a terminal, or from forging a line. */
#ifndef SERVER_BASE_ESCAPE_H
#define SERVER_BASE_ESCAPE_H

#include <stdio.h>

/* Writes valid UTF-8, with controls, line breaks and changes of direction as \xNN or \uNNNN. */
void put_escaped(FILE *stream, const char *text);

#endif
