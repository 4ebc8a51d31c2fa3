/* Symbols such as "puts@plt" for the stubs through which a module calls another. */
#ifndef UNWIND_ELF_PLT_H
#define UNWIND_ELF_PLT_H

#include "unwind/array.h"
#include "unwind/elf/image.h"

#define PLT_SUFFIX "@plt"

/* Adds a `struct symbol` for each stub, in any order. `known` has the image's other symbols, which
 * name the stubs of indirect functions. False when out of memory. */
bool plt_find_stubs(struct image *image, const struct contents *known, struct array *symbols);

/* If `symbol` is a linker's own label for a stub, renames it like the others. False when out of
 * memory. */
bool plt_rename_label(struct image *image, struct symbol *symbol);

#endif
