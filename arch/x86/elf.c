/* What the ABI of x86 adds to ELF. */
#include "arch/plt.h"
#include "arch/x86/x86.h"

#include <elf.h>

/* [endbr]; [bnd] jmp *OPERAND; then either a push for lazy binding, or padding. */
static bool match_jump(struct plt_site *site, struct plt_stub *stub, uint8_t *mode)
{
    enum { BND = 0xf2, INDIRECT = 0xff, PUSH = 0x68 };
    bool has_endbr = plt_take(site, 0xfeffffff, 0xfa1e0ff3, NULL);
    uint8_t opcode = cursor_u8(&site->code);
    if (opcode == BND)
        opcode = cursor_u8(&site->code);
    *mode = cursor_u8(&site->code);
    stub->slot = plt_immediate(cursor_u32(&site->code), 32);
    struct cursor after = site->code;
    stub->size = has_endbr || cursor_u8(&after) == PUSH ? 16 : 8;
    return opcode == INDIRECT && !site->code.failed;
}

enum { JUMP_DISPLACED = 0x25, JUMP_FROM_EBX = 0xa3 };

static bool match_stub_64(struct plt_site *site, struct plt_stub *stub)
{
    size_t start = site->code.offset;
    uint8_t mode;
    bool jumps = match_jump(site, stub, &mode);
    stub->slot += site->address + (site->code.offset - start);
    return jumps && mode == JUMP_DISPLACED;
}

static bool match_stub_32(struct plt_site *site, struct plt_stub *stub)
{
    uint8_t mode;
    bool jumps = match_jump(site, stub, &mode);
    stub->slot += mode == JUMP_FROM_EBX ? site->table_base : 0;
    return jumps && (mode == JUMP_DISPLACED || mode == JUMP_FROM_EBX);
}

/* int3. */
static const struct breakpoint_form breakpoints[] = {{1, 0xcc, 0}, {0}};
static const struct relocation_form relocations_64[] = {{R_X86_64_32, 4, false},
                                                        {R_X86_64_64, 8, false},
                                                        {R_X86_64_PC32, 4, true},
                                                        {R_X86_64_PC64, 8, true},
                                                        {0}};
static const struct relocation_form relocations_32[] = {
    {R_386_32, 4, false}, {R_386_PC32, 4, true}, {0}};

const struct elf_abi x86_64_elf = {
    .breakpoints = breakpoints,
    .relocations = relocations_64,
    .plt = {match_stub_64, .alignment = 8},
    .sframe = {.little_endian_id = 3, .sp = 7, .fp = 6, .ra = 16, .cfa_scale = 1},
};

const struct elf_abi i386_elf = {
    .packs_int64 = true,
    .breakpoints = breakpoints,
    .relocations = relocations_32,
    .plt = {match_stub_32, .alignment = 8, .base_section = ".got.plt"},
};
