/* A result as JSON for a reader outside, printed as it is spelled. */
#ifndef SERVER_CLI_JSON_PRINTER_H
#define SERVER_CLI_JSON_PRINTER_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* It is ASCII and ends with a newline. It stops once the stream fails. False when out of memory. */
bool json_print(FILE *stream, const json_t *value, bool indented);

#endif
