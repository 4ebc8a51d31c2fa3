/* Compact JSON text, as jansson spells it. Jansson's own writer checks every object for cycles and
 * decodes every character, which for a deep stack costs more than finding it did. */
#ifndef SERVER_BASE_JSON_WRITER_H
#define SERVER_BASE_JSON_WRITER_H

#include <jansson.h>

/* As json_dumps() with JSON_COMPACT and JSON_ENCODE_ANY. `value` must not contain itself. `flags`
 * may say how reals and other characters than ASCII are spelled. */
char *json_write(const json_t *value, size_t flags);

#endif
