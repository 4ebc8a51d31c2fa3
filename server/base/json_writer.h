/* Compact JSON text, as jansson spells it. Jansson's own writer checks every object for cycles and
 * decodes every character, which for a deep stack costs more than finding it did. */
#ifndef SERVER_BASE_JSON_WRITER_H
#define SERVER_BASE_JSON_WRITER_H

#include "server/base/json_rows.h"
#include "unwind/buffer.h"

/* As json_dumps() with JSON_COMPACT and JSON_ENCODE_ANY. `value` must not contain itself. `flags`
 * may say how reals and other characters than ASCII are spelled. */
char *json_write(const json_t *value, size_t flags);

/* Takes over an object, and gives a row that holds it as text, at a tenth of the size. NULL for
 * NULL, and when out of memory. */
json_t *json_freeze(json_t *object);

/* The text of a value, whose rows are spelled only as it is read. */
struct json_spool {
    size_t footprint; /* about the memory that it holds */

    size_t flags;
    struct buffer outline; /* all but the rows */
    struct array gaps;     /* where those belong */
    struct buffer piece;
    size_t offset, gap, row; /* how far it has been read */
};

/* It keeps the value's rows, and needs nothing else of it. Close it even after a failure. */
bool json_spool_open(struct json_spool *spool, const json_t *value, size_t flags);
/* The next piece, which is readable until the next call. At the end its size is 0. */
bool json_spool_next(struct json_spool *spool, const char **bytes, size_t *size);
/* The size of the whole text. It is then read from its start. */
bool json_spool_measure(struct json_spool *spool, size_t *size);
void json_spool_close(struct json_spool *spool);

#endif
