/* Shorthand for matching the stubs of a procedure linkage table. */
#ifndef ARCH_PLT_H
#define ARCH_PLT_H

#include "unwind/elf_abi.h"

/* Steps over the next instruction if its bits under `mask` are `pattern`. `word` may be NULL. */
static inline bool plt_take(struct plt_site *site, uint32_t mask, uint32_t pattern, uint32_t *word)
{
    struct cursor ahead = site->code;
    uint32_t next = cursor_u32(&ahead);
    if (ahead.failed || (next & mask) != pattern)
        return false;
    site->code = ahead;
    if (word)
        *word = next;
    return true;
}

static inline bool plt_take_exactly(struct plt_site *site, uint32_t instruction)
{
    return plt_take(site, UINT32_MAX, instruction, NULL);
}

static inline uint64_t plt_immediate(uint32_t word, unsigned bits)
{
    return (uint64_t)sign_extend(word, bits);
}

#endif
