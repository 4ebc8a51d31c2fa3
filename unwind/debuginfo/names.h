/* From an address in a file to names in the source. */
#ifndef UNWIND_DEBUGINFO_NAMES_H
#define UNWIND_DEBUGINFO_NAMES_H

#include "unwind/elf/image.h"

/* NULL and 0 stand for what is not known. */
struct place {
    char *function; /* as in the source: demangled, with no leading dot or clone suffix */
    char *file;     /* absolute, if the debug information allows */
    unsigned line, column;
};

struct names {
    const struct symbol *symbol; /* may be NULL; lives as long as the image */
    struct place *places;        /* inlined calls, innermost first, then the function itself */
    size_t place_count;          /* at least 1 */
    char **aliases;              /* the other functions that this code may be */
    size_t alias_count;
    bool is_shared; /* by several functions, even if it is known which one this is */
};

/* Slow. The caller passes an address inside the instruction that it means: for a return address,
 * one less. False only when out of memory. Free the result with names_free(). */
bool names_find(struct image *image, uint64_t address, struct names *names);
/* The same, for code that was called by the name `twin` (see twins.h). That is NULL, or lives as
 * long as the image. */
bool names_find_as(struct image *image, uint64_t address, const char *twin, struct names *names);
void names_free(struct names *names);

/* Slow. Gives just `is_shared`, which is quick to tell of most code. */
bool names_are_shared(struct image *image, uint64_t address, bool *shared);

#endif
