/* What SPARC's ABI adds to ELF. */
#include "arch/plt.h"
#include "arch/sparc/sparc.h"

/* The loader rewrites the stub itself. */
static bool match_stub(struct plt_site *site, struct plt_stub *stub)
{
    stub->slot = site->address;
    stub->size = 32;
    return plt_take(site, 0xffc00000, 0x03000000, NULL); /* sethi OFFSET, %g1 */
}

/* ta. */
static const struct breakpoint_form breakpoints[] = {{4, 0x91d02000, 0x7f}, {0}};

const struct elf_abi sparc64_elf = {
    .delay_slot = 4,
    .breakpoints = breakpoints,
    .plt = {match_stub, .alignment = 32},
};
