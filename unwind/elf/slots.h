/* The words in which a loader notes where a function lies. */
#ifndef UNWIND_ELF_SLOTS_H
#define UNWIND_ELF_SLOTS_H

#include "unwind/elf/image.h"

struct function_slot {
    uint64_t address;
    uint64_t first_value; /* in the file */
    bool is_surely_late;  /* it holds that value, perhaps relocated, until it is bound */
};

/* Slow. Those that are bound to the symbol `name`, or to what one of the image's own `resolvers`
 * gives. Gives their number. */
size_t image_find_slots(struct image *image, const char *name, const struct symbol *resolvers,
                        size_t resolver_count, struct function_slot *found, size_t limit);

/* Where a pointer to a function leads. False unless that is the image's code. */
bool image_find_pointee(const struct image *image, uint64_t pointer, struct symbol *code);

#endif
