/* What AArch64's ABI adds to ELF. */
#include "arch/aarch64/aarch64.h"
#include "arch/plt.h"

#include <elf.h>

static bool match_stub(struct plt_site *site, struct plt_stub *stub)
{
    uint32_t page, load;
    bool has_bti = plt_take_exactly(site, 0xd503245f); /* bti c */
    if (plt_take_exactly(site, 0xa9bf7bf0)) {          /* stp x16, x30, [sp, #-16]! */
        stub->size = 32;
        return true;
    }
    if (!plt_take(site, 0x9f00001f, 0x90000010, &page) || /* adrp x16, PAGE */
        !plt_take(site, 0xffc003ff, 0xf9400211, &load) || /* ldr x17, [x16, #OFFSET] */
        !plt_take(site, 0xffc003ff, 0x91000210, NULL))    /* add x16, x16, #OFFSET */
        return false;
    uint64_t pages = plt_immediate((page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3), 21);
    stub->slot = (((site->address + (has_bti ? 4 : 0)) >> 12) + pages) << 12 |
                 (uint64_t)(load >> 10 & 0x1ff) << 3;
    stub->size = plt_take_exactly(site, 0xd503219f) || has_bti ? 24 : 16; /* autia1716 */
    return true;
}

/* brk and hlt. */
static const struct breakpoint_form breakpoints[] = {
    {4, 0xd4200000, 0x1fffe0}, {4, 0xd4400000, 0x1fffe0}, {0}};
static const struct relocation_form relocations[] = {{R_AARCH64_ABS32, 4, false},
                                                     {R_AARCH64_ABS64, 8, false},
                                                     {R_AARCH64_PREL32, 4, true},
                                                     {R_AARCH64_PREL64, 8, true},
                                                     {0}};

const struct elf_abi aarch64_elf = {
    .mapping_letters = "x",
    .breakpoints = breakpoints,
    .relocations = relocations,
    .plt = {match_stub, .alignment = 4},
    .sframe =
        {.big_endian_id = 1, .little_endian_id = 2, .sp = 31, .fp = 29, .ra = 30, .cfa_scale = 1},
};
