/* The list holds the rows, then their addresses as one string, and last the blank, which no parser
 * can give. */
#include "server/base/json_rows.h"

#include "server/base/json.h"

#include <stdlib.h>
#include <string.h>

enum { TRAILER_SIZE = 2 };

json_t *json_blank(void)
{
    static json_t blank = {JSON_NULL, SIZE_MAX}; /* with that count, Jansson never frees it */
    return &blank;
}

bool json_rows_add(struct json_rows *rows, json_t *row, uint64_t address)
{
    if (!rows->list)
        rows->list = json_array();
    return json_push(rows->list, row) && array_push(&rows->addresses, &address, sizeof address);
}

json_t *json_rows_finish(struct json_rows *rows, bool complete)
{
    json_t *list = rows->list ? rows->list : json_array();
    size_t size = rows->addresses.count * sizeof(uint64_t);
    if (complete && size > 0)
        complete = json_push(list, json_stringn_nocheck(rows->addresses.items, size)) &&
                   json_push(list, json_blank());
    free(rows->addresses.items);
    *rows = (struct json_rows){0};
    return json_finish(list, complete);
}

bool json_is_rows(const json_t *value)
{
    return json_array_get(value, json_array_size(value) - 1) == json_blank();
}

size_t json_rows_count(const json_t *list)
{
    return json_array_size(list) - (json_is_rows(list) ? TRAILER_SIZE : 0);
}

uint64_t json_rows_address(const json_t *list, size_t index)
{
    const json_t *addresses = json_array_get(list, json_array_size(list) - TRAILER_SIZE);
    uint64_t address;
    memcpy(&address, json_string_value(addresses) + index * sizeof address, sizeof address);
    return address;
}

bool json_rows_note(json_t *seen, const json_t *row, size_t number, size_t *earlier)
{
    uintptr_t key = (uintptr_t)row;
    const json_t *known = json_object_getn(seen, (const char *)&key, sizeof key);
    *earlier = known ? (size_t)json_integer_value(known) : number;
    return known || json_object_setn_new_nocheck(seen, (const char *)&key, sizeof key,
                                                 json_integer((json_int_t)number)) == 0;
}
