/* Images of code that has no file, only a list of its functions. */
#ifndef UNWIND_ELF_LISTED_H
#define UNWIND_ELF_LISTED_H

#include "unwind/elf/image.h"
#include "unwind/view.h"

struct listed_function {
    uint64_t address, size; /* the address as in an ELF symbol */
    uint32_t name;          /* its offset among the names */
};

struct function_list {
    const struct address_range *code; /* rising. Functions elsewhere are left out */
    size_t code_count;
    const struct listed_function *functions;
    size_t function_count;
    struct span names;
};

/* Slow. It copies the list. The image holds no code, and has no path. NULL when out of memory. */
struct image *image_from_list(const struct arch *arch, const struct function_list *list,
                              const struct image_search *search);

#endif
