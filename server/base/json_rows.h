/* A long list whose objects repeat but for one address, as the frames of a stack do. It takes 16
 * bytes a row, and stands in a value like any other list, but only json_writer.h can spell it. */
#ifndef SERVER_BASE_JSON_ROWS_H
#define SERVER_BASE_JSON_ROWS_H

#include "unwind/array.h"

#include <jansson.h>

/* As a member of a row, it stands for that row's address. To all else it is null. */
json_t *json_blank(void);

/* One that is being made. It starts zeroed. */
struct json_rows {
    json_t *list;
    struct array addresses;
};

/* Takes over `row`: an object, what json_freeze() made of one, or NULL from a failed maker. */
bool json_rows_add(struct json_rows *rows, json_t *row, uint64_t address);
/* Leaves `rows` zeroed. NULL unless it is `complete`, and when out of memory. */
json_t *json_rows_finish(struct json_rows *rows, bool complete);

bool json_is_rows(const json_t *value);
/* Also of a plain list. In both, json_array_get() gives a row. */
size_t json_rows_count(const json_t *list);
uint64_t json_rows_address(const json_t *list, size_t index);

/* For work that is done once for each object that rows share. `seen` is an object that starts
 * empty. It sets `*earlier` to the `number` with which this row first came, which may be now. False
 * when out of memory. */
bool json_rows_note(json_t *seen, const json_t *row, size_t number, size_t *earlier);

#endif
