/* What PowerPC's ABI adds to ELF. */
#include "arch/plt.h"
#include "arch/powerpc/powerpc.h"

#include <elf.h>

#define NOP 0x60000000U
#define LOAD_TOC 0xe8410000U /* ld r2, 0(r1) */

/* Position-independent stubs count from r30, which each object file sets as it likes. They get no
 * slot, and are named by their order. */
static bool match_stub_32(struct plt_site *site, struct plt_stub *stub)
{
    uint32_t high = 0, load;
    bool absolute = plt_take(site, 0xffff0000, 0x3d600000, &high);       /* lis r11, HIGH */
    bool far = absolute || plt_take(site, 0xffff0000, 0x3d7e0000, NULL); /* addis r11, r30, HIGH */
    if (!plt_take(site, 0xffff0000, far ? 0x816b0000 : 0x817e0000,
                  &load)) /* lwz r11, LOW(r11|r30) */
        return false;
    stub->slot = absolute ? (high << 16) + plt_immediate(load, 16) : 0;
    stub->size = 16;
    return plt_take_exactly(site, 0x7d6903a6); /* mtctr r11 */
}

static bool match_stub_64(struct plt_site *site, struct plt_stub *stub)
{
    enum { TAIL_LIMIT = 6 };
    size_t start = site->code.offset;
    uint32_t high = 0, load;
    plt_take(site, 0xffff0000, 0xf8410000, NULL);             /* std r2, N(r1) */
    bool far = plt_take(site, 0xff1f0000, 0x3d020000, &high); /* addis r11|r12, r2, HIGH */
    uint32_t base = far ? high >> 21 & 31 : 2;
    if (!plt_take(site, 0xffff0003, 0xe9800000 | base << 16, &load)) /* ld r12, LOW(base) */
        return false;
    stub->slot = site->table_base + (plt_immediate(high, 16) << 16) + plt_immediate(load, 16);
    /* With descriptors, the callee's TOC is loaded too, and a branch may lead to the resolver. */
    for (int i = 0; i < TAIL_LIMIT; i++) {
        if (plt_take_exactly(site, 0x4e800420) ||
            plt_take(site, 0xfc000003, 0x48000000, NULL)) { /* bctr */
            stub->size = (uint8_t)(site->code.offset - start);
            return true;
        }
        cursor_skip(&site->code, 4);
    }
    return false;
}

static uint8_t local_entry(uint8_t other)
{
    return (uint8_t)PPC64_LOCAL_ENTRY_OFFSET(other);
}

/* trap, and twge r2, r2. */
static const struct breakpoint_form breakpoints[] = {{4, 0x7fe00008, 0}, {4, 0x7d821008, 0}, {0}};
static const struct relocation_form relocations_32[] = {
    {R_PPC_ADDR32, 4, false}, {R_PPC_REL32, 4, true}, {0}};
static const struct relocation_form relocations_64[] = {{R_PPC64_ADDR32, 4, false},
                                                        {R_PPC64_ADDR64, 8, false},
                                                        {R_PPC64_REL32, 4, true},
                                                        {R_PPC64_REL64, 8, true},
                                                        {0}};

const struct elf_abi ppc32_elf = {
    .breakpoints = breakpoints,
    .relocations = relocations_32,
    .plt = {match_stub_32, .alignment = 16, .place = PLT_BEFORE_LAZY_ENTRIES},
};

#define EITHER_VERSION                                                                    \
    .breakpoints = breakpoints, .relocations = relocations_64,                            \
    .plt = {match_stub_64, .alignment = 4, .base_section = ".got", .base_offset = 0x8000, \
            .place = PLT_BEFORE_CODE}

static const struct elf_abi version_1 = {
    EITHER_VERSION,
    .descriptors = true,
    .after_call = {NOP, LOAD_TOC + 40},
};

const struct elf_abi ppc64_elf = {
    EITHER_VERSION,          .flags_mask = EF_PPC64_ABI, .flags = 2,
    .otherwise = &version_1, .local_entry = local_entry, .after_call = {NOP, LOAD_TOC + 24},
};
