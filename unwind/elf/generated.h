/* The ELF files with which a JIT compiler describes its code: as a rule objects that were never
 * linked, whose section headers give the addresses. */
#ifndef UNWIND_ELF_GENERATED_H
#define UNWIND_ELF_GENERATED_H

#include "unwind/elf/image.h"

/* Gives the file a segment for each section of code, and applies the relocations of its tables. The
 * segments hold no bytes, since only the target has the finished code. False when out of memory. */
bool generated_link(struct image *image);

#endif
