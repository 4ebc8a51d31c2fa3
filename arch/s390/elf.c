/* What the ABI of s390x adds to ELF. */
#include "arch/plt.h"
#include "arch/s390/s390.h"

#include <elf.h>

static bool match_stub(struct plt_site *site, struct plt_stub *stub)
{
    bool addresses_slot = cursor_u16(&site->code) == 0xc010; /* larl %r1, SLOT */
    stub->slot = site->address + 2 * plt_immediate(cursor_u32(&site->code), 32);
    stub->size = 32;
    return addresses_slot && !site->code.failed;
}

static const struct breakpoint_form breakpoints[] = {{2, 0x0001, 0}, {0}};
static const struct relocation_form relocations[] = {
    {R_390_32, 4, false}, {R_390_64, 8, false}, {R_390_PC32, 4, true}, {R_390_PC64, 8, true}, {0}};

const struct elf_abi s390x_elf = {
    .breakpoints = breakpoints,
    .relocations = relocations,
    .plt = {match_stub, .alignment = 32},
    .sframe = {.big_endian_id = 4,
               .sp = 15,
               .fp = 11,
               .ra = 14,
               .cfa_scale = 8,
               .cfa_addend = 160,
               .odd_words_are_registers = true},
};
