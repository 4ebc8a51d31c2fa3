/* The processors that farstack knows. Descriptors are static; look-ups give NULL for no match. */
#ifndef ARCH_REGISTRY_H
#define ARCH_REGISTRY_H

#include "unwind/arch.h"

/* For listing them all: NULL past the last. */
const struct arch *arch_at(size_t index);

const struct arch *arch_by_name(const char *name);
/* Descriptors of one name may differ in what only a file tells, such as its ABI for floats. */
const struct arch *arch_by_elf(uint16_t machine, uint32_t flags, uint8_t word_size,
                               bool big_endian);

struct contents;

/* Whether a static file that is linked at `start` is surely no Linux program: that is not the usual
 * place, and its code has no system call. False where the processor's are not known. */
bool arch_needs_no_system(const struct arch *arch, const struct contents *contents, uint64_t start);

/* What to call the processor of a file that has no descriptor, in a message. */
struct arch_text {
    char text[64];
};
struct arch_text arch_describe_unknown(uint16_t machine, uint8_t word_size);

#endif
