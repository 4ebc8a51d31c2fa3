#include "server/base/json_reader.h"

#include "server/base/json.h"

#include <stdlib.h>

static _Thread_local bool is_reading, has_failed;

/* After one failure all fail, so that the parser never scans a string that has lost its end. */
static void *allocate(size_t size)
{
    void *block = has_failed ? NULL : malloc(size);
    has_failed = is_reading && !block;
    return block;
}

void json_reader_init(void)
{
    json_set_alloc_funcs(allocate, free);
}

json_t *json_read(const char *text, size_t size, size_t flags, json_error_t *fault,
                  bool *lacks_memory)
{
    is_reading = true;
    json_t *value = json_loadb(text, size, flags, fault);
    *lacks_memory = has_failed;
    is_reading = has_failed = false;
    return json_finish(value, !*lacks_memory);
}
