/* Filling in an image_error. Each function gives false, for its caller to return. */
#ifndef UNWIND_ELF_FAILURE_H
#define UNWIND_ELF_FAILURE_H

#include "unwind/elf/image.h"

__attribute__((format(printf, 3, 4))) bool fail_image(struct image_error *error, unsigned kind,
                                                      const char *format, ...);
bool fail_no_memory(struct image_error *error);

#endif
