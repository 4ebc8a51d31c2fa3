/* From a function's name to the calls of it that were inlined. */
#ifndef UNWIND_DEBUGINFO_INLINED_H
#define UNWIND_DEBUGINFO_INLINED_H

#include "unwind/debuginfo/outline.h"

/* Slow. Adds the statement at which each call begins to `statements`, and stops once it has more
 * than `limit`. `copies` are what image_find_functions() gave. False only when out of memory. */
bool image_find_inlined(struct image *image, const struct arch *arch, const char *name,
                        const struct symbol *copies, size_t copy_count, size_t limit,
                        struct array *statements);

#endif
