/* From a symbol's name to the name in the source. */
#ifndef UNWIND_ELF_SPELLING_H
#define UNWIND_ELF_SPELLING_H

#include <stdbool.h>
#include <stddef.h>

/* Bounded, because a short mangled name can stand for an enormous one. */
struct spelling {
    size_t length;
    char text[8192];
};

/* Appends what fits. False if that is not all. */
bool spelling_add(struct spelling *spelling, const char *text, size_t length);

/* Both replace what `spelling` held with a qualified name that has no parameter list, hash,
 * version or clone suffix. The first gives false unless `symbol` is a C++ or Rust name. */
bool spell_mangled(struct spelling *spelling, const char *symbol);
void spell_symbol(struct spelling *spelling, const char *symbol);

#endif
