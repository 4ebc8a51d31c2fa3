/* The registers of many frames, with room only for the slots that the processor has. */
#ifndef UNWIND_REGISTER_LOG_H
#define UNWIND_REGISTER_LOG_H

#include "unwind/registers.h"

/* Zero is empty. Free `bytes` when done. */
struct register_log {
    char *bytes;
    size_t item_size;
};

/* False when out of memory, and it is then as it was. */
bool register_log_resize(struct register_log *log, const struct arch *arch, size_t capacity);

void register_log_put(struct register_log *log, size_t index, const struct registers *registers);
/* Gives `registers`. */
struct registers *register_log_take(const struct register_log *log, size_t index,
                                    struct registers *registers);
/* As registers_get(). */
bool register_log_get(struct attempt *attempt, const struct register_log *log, size_t index,
                      uint8_t slot, uint64_t *value);

#endif
