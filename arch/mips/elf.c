/* What the ABI of MIPS adds to ELF. */
#include "arch/mips/mips.h"
#include "arch/plt.h"

static bool match_stub(struct plt_site *site, struct plt_stub *stub)
{
    uint32_t high, load;
    if (!plt_take(site, 0xffff0000, 0x3c0f0000, &high) || /* lui t7, HIGH */
        !plt_take(site, 0xffff0000, 0x8df90000, &load))   /* lw t9, LOW(t7) */
        return false;
    stub->slot = (high << 16) + plt_immediate(load, 16);
    stub->size = 16;
    return true;
}

/* break and sdbbp. */
static const struct breakpoint_form breakpoints[] = {
    {4, 0x0d, 0x3ffffc0}, {4, 0x7000003f, 0x3ffffc0}, {0}};

const struct elf_abi mips_elf = {
    .isa_mask = 1,
    .isa_in_other = 0x80,
    .pdr = true,
    .delay_slot = 4,
    .breakpoints = breakpoints,
    .plt = {match_stub, .alignment = 16, .lazy_section = ".MIPS.stubs", .lazy_size = 16},
};
