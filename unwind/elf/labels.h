/* How far a symbol without a size reaches. The next symbol is only a limit: functions whose symbols
 * were stripped may lie in between. */
#ifndef UNWIND_ELF_LABELS_H
#define UNWIND_ELF_LABELS_H

#include "unwind/elf/image.h"

/* Cuts each such symbol, which reaches to the next, to the code that belongs to it. `names_all`
 * tells that the file still has its local symbols. */
void labels_trim(const struct image *image, struct symbol *symbols, size_t count, bool names_all);

#endif
