/* MiniDebugInfo: a small debug file, packed with xz into the section .gnu_debugdata. */
#ifndef UNWIND_ELF_MINI_DEBUG_H
#define UNWIND_ELF_MINI_DEBUG_H

#include "unwind/elf/file.h"

/* Leaves `file` zeroed if the image has none, or with a warning if it is damaged. False only when
 * out of memory. */
bool mini_debug_open(struct image *image, struct elf_file *file);

#endif
