/* An item is the beginning of a struct registers. */
#include "unwind/register_log.h"

#include <stdlib.h>
#include <string.h>

bool register_log_resize(struct register_log *log, const struct arch *arch, size_t capacity)
{
    size_t item_size = log->item_size ? log->item_size
                                      : offsetof(struct registers, values) +
                                            arch->register_count * sizeof(uint64_t);
    char *bytes = realloc(log->bytes, capacity * item_size);
    if (bytes)
        *log = (struct register_log){bytes, item_size};
    return bytes != NULL;
}

void register_log_put(struct register_log *log, size_t index, const struct registers *registers)
{
    memcpy(log->bytes + index * log->item_size, registers, log->item_size);
}

struct registers *register_log_take(const struct register_log *log, size_t index,
                                    struct registers *registers)
{
    *registers = (struct registers){0};
    return memcpy(registers, log->bytes + index * log->item_size, log->item_size);
}

bool register_log_get(struct attempt *attempt, const struct register_log *log, size_t index,
                      uint8_t slot, uint64_t *value)
{
    struct registers registers;
    return registers_get(attempt, register_log_take(log, index, &registers), slot, value);
}
