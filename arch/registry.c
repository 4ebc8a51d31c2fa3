#include "arch/registry.h"

#include "arch/aarch64/aarch64.h"
#include "arch/arm/arm.h"
#include "arch/mips/mips.h"
#include "arch/powerpc/powerpc.h"
#include "arch/riscv/riscv.h"
#include "arch/s390/s390.h"
#include "arch/sparc/sparc.h"
#include "arch/table.h"
#include "arch/x86/x86.h"

#include <ctype.h>
#include <elf.h>
#include <stdio.h>
#include <string.h>

/* Where a stub's description fits several and nothing else tells them apart, the first wins. */
/* clang-format off */
static const struct arch *const known[] = {
    &arch_arm, &arch_armeb,
    &arch_aarch64,
    &arch_ppc, &arch_ppc64, &arch_ppc64le,
    &arch_x86_64, &arch_i386,
    &arch_riscv64, &arch_riscv32,
    &arch_s390x,
    &arch_sparc64,
    &arch_mips, &arch_mipsel,
    NULL,
};
/* clang-format on */

/* These share their names with one of the above. Only a file's flags choose them. */
static const struct arch *const variants[] = {&arch_arm_soft_float, &arch_armeb_be32, NULL};

const struct arch *arch_at(size_t index)
{
    return index < sizeof known / sizeof(const struct arch *) ? known[index] : NULL;
}

/* As Debian, Go, uname and GDB call them. */
static const struct {
    const struct arch *arch;
    const char *names;
} aliases[] = {
    {&arch_arm, "arm32 armhf armel armv6 armv6l armv7 armv7l thumb"},
    {&arch_aarch64, "arm64"},
    {&arch_ppc, "powerpc ppc32 powerpc:common"},
    {&arch_ppc64, "powerpc64 powerpc:common64"},
    {&arch_ppc64le, "powerpc64le ppc64el"},
    {&arch_x86_64, "amd64 x86-64 x64 i386:x86-64"},
    {&arch_i386, "x86 386 i486 i586 i686"},
    {&arch_riscv64, "rv64 riscv:rv64"},
    {&arch_riscv32, "rv32 riscv:rv32"},
    {&arch_s390x, "s390:64-bit"},
    {&arch_sparc64, "sparcv9 sparc:v9"},
    {&arch_mipsel, "mipsle"},
};

const struct arch *arch_by_name(const char *name)
{
    char lower[32] = "";
    for (size_t i = 0; name[i] && i + 1 < sizeof lower; i++)
        lower[i] = (char)tolower((unsigned char)name[i]);
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        if (word_list_has(aliases[i].names, lower))
            return aliases[i].arch;
    }
    const struct arch *const *arch = known;
    while (*arch && strcmp((*arch)->name, lower) != 0)
        arch++;
    return *arch;
}

const struct arch *arch_by_elf(uint16_t machine, uint32_t flags, uint8_t word_size, bool big_endian)
{
    const struct arch *const *lists[] = {variants, known};
    for (size_t i = 0; i < 2; i++) {
        for (const struct arch *const *each = lists[i], *arch; (arch = *each); each++) {
            if (arch->elf_machine == machine && arch->word_size == word_size &&
                arch->big_endian == big_endian && (flags & arch->elf_flags_mask) == arch->elf_flags)
                return arch;
        }
    }
    return NULL;
}

struct arch_text arch_describe_unknown(uint16_t machine, uint8_t word_size)
{
    /* Near relatives of those that we know, which a user may well take for the same. */
    static const struct {
        uint16_t machine;
        uint8_t word_size;
        const char *name;
    } relatives[] = {
        {EM_X86_64, 4, "the x32 ABI of x86-64"},
        {EM_MIPS, 4, "MIPS with n32 or another ABI than o32"},
        {EM_MIPS, 8, "64-bit MIPS"},
        {EM_AARCH64, 4, "the ILP32 ABI of AArch64"},
        {EM_AARCH64, 8, "big-endian AArch64"},
        {EM_S390, 4, "31-bit s390"},
        {EM_SPARC, 4, "32-bit SPARC"},
        {EM_SPARC32PLUS, 4, "32-bit SPARC"},
    };
    struct arch_text result;
    snprintf(result.text, sizeof result.text, "ELF machine %u, %u-bit", machine, 8u * word_size);
    for (size_t i = 0; i < COUNT_OF(relatives); i++) {
        if (relatives[i].machine == machine && relatives[i].word_size == word_size)
            snprintf(result.text, sizeof result.text, "%s", relatives[i].name);
    }
    return result;
}
