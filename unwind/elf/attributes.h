/* The build attributes that ARM's tools leave in a file. */
#ifndef UNWIND_ELF_ATTRIBUTES_H
#define UNWIND_ELF_ATTRIBUTES_H

#include "unwind/elf/file.h"

/* False also where there are none, or they are damaged. */
bool attributes_name_microcontroller(const struct elf_file *file);

#endif
