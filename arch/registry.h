/* The processors that farstack knows. Descriptors are static; look-ups give NULL for no match. */
#ifndef ARCH_REGISTRY_H
#define ARCH_REGISTRY_H

#include "unwind/arch.h"

/* For listing them all: NULL past the last. */
const struct arch *arch_at(size_t index);

const struct arch *arch_by_name(const char *name);
const struct arch *arch_by_elf(uint16_t machine, uint8_t word_size, bool big_endian);

#endif
