/* Pointer authentication. A signature fills the bits above the size of an address. */
#include "arch/aarch64/aarch64.h"
#include "unwind/array.h"
#include "unwind/attempt.h"

enum { NARROWEST = 16, NARROWEST_IN_LINUX = 36, USUAL = 48, WIDEST = 52 };

/* Bit 55 tells the kernel's half of the address space from the user's. */
static bool is_high(uint64_t address)
{
    return address >> 55 & 1;
}

static uint64_t cut_to_bits(uint64_t address, unsigned bits)
{
    uint64_t mask = UINT64_MAX << bits;
    return is_high(address) ? address | mask : address & ~mask;
}

static bool leads_to_code(struct attempt *attempt, uint64_t address, unsigned bits)
{
    return attempt_has_code_at(attempt, cut_to_bits(address, bits) - 1);
}

/* False unless the stub shows the system registers. */
static bool read_width(struct attempt *attempt, uint64_t address, unsigned *bits)
{
    static const struct {
        const char *control, *translation;
    } regimes[] = {{"sctlr_el1 sctlr", "tcr_el1"},
                   {"sctlr_el1 sctlr", "tcr_el1"},
                   {"sctlr_el2", "tcr_el2"},
                   {"sctlr_el3", "tcr_el3"}};
    enum { KEYS_ENABLED = 3, KEYS_SHIFT = 30, HIGH_SIZE_SHIFT = 16, SIZE_MASK = 63 };
    uint64_t pstate, control, translation;
    if (!attempt_read_register(attempt, "cpsr", 4, &pstate))
        return false;
    size_t level = pstate >> 2 & 3;
    bool has_control = attempt_read_register(attempt, regimes[level].control, 4, &control);
    if (!attempt_read_register(attempt, regimes[level].translation, 4, &translation) ||
        !has_control)
        return false;
    *bits = 64 - (translation >> (is_high(address) ? HIGH_SIZE_SHIFT : 0) & SIZE_MASK);
    if (!(control >> KEYS_SHIFT & KEYS_ENABLED) || *bits < NARROWEST || *bits > WIDEST)
        *bits = USUAL;
    return true;
}

/* Asking for the size costs packets, so those that Linux uses are tried first. The narrower a size,
 * the more words lead to code by chance, so the others are tried only if nothing tells. */
uint64_t aarch64_strip_return(struct attempt *attempt, uint64_t address)
{
    static const uint8_t linux_bits[] = {USUAL, WIDEST, 47, 42, 39, NARROWEST_IN_LINUX};
    if (cut_to_bits(address, NARROWEST_IN_LINUX) == address)
        return address;
    for (size_t i = 0; i < COUNT_OF(linux_bits); i++) {
        if (leads_to_code(attempt, address, linux_bits[i]))
            return cut_to_bits(address, linux_bits[i]);
    }
    unsigned bits = USUAL;
    if (attempt->view->is_process || attempt->missed || read_width(attempt, address, &bits))
        return cut_to_bits(address, bits);
    for (bits = WIDEST; bits >= NARROWEST; bits--) {
        if (leads_to_code(attempt, address, bits))
            return cut_to_bits(address, bits);
    }
    return cut_to_bits(address, USUAL);
}
