/* What RISC-V's ABI adds to ELF. */
#include "arch/plt.h"
#include "arch/riscv/riscv.h"

static bool match_stub(struct plt_site *site, struct plt_stub *stub)
{
    uint32_t high, load;
    if (!plt_take(site, 0xfff, 0xe17, &high) ||   /* auipc t3, HIGH */
        !plt_take(site, 0xfefff, 0xe2e03, &load)) /* lw or ld t3, LOW(t3) */
        return false;
    stub->slot =
        site->address + plt_immediate(high & 0xfffff000, 32) + plt_immediate(load >> 20, 12);
    stub->size = 16;
    return true;
}

/* c.ebreak and ebreak. */
static const struct breakpoint_form breakpoints[] = {{2, 0x9002, 0}, {4, 0x00100073, 0}, {0}};

const struct elf_abi riscv_elf = {
    .mapping_letters = "x",
    .breakpoints = breakpoints,
    .plt = {match_stub, .alignment = 16},
};
