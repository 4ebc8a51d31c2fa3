/* Jansson's parser goes on after a failed allocation, with a character missing from a string. */
#ifndef SERVER_BASE_JSON_READER_H
#define SERVER_BASE_JSON_READER_H

#include <jansson.h>
#include <stdbool.h>

/* Once, before any thread starts. */
void json_reader_init(void);

/* As json_loadb(), but any failed allocation gives NULL and sets `*lacks_memory`. */
json_t *json_read(const char *text, size_t size, size_t flags, json_error_t *fault,
                  bool *lacks_memory);

#endif
