#include "arch/registry.h"

#include "arch/aarch64/aarch64.h"
#include "arch/arm/arm.h"
#include "arch/mips/mips.h"
#include "arch/powerpc/powerpc.h"
#include "arch/riscv/riscv.h"
#include "arch/s390/s390.h"
#include "arch/sparc/sparc.h"
#include "arch/x86/x86.h"

#include <string.h>

/* Where a stub's description fits several and nothing else tells them apart, the first wins. */
/* clang-format off */
static const struct arch *const known[] = {
    &arch_arm,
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

const struct arch *arch_at(size_t index)
{
    return index < sizeof known / sizeof(const struct arch *) ? known[index] : NULL;
}

const struct arch *arch_by_name(const char *name)
{
    const struct arch *const *arch = known;
    while (*arch && strcmp((*arch)->name, name) != 0)
        arch++;
    return *arch;
}

const struct arch *arch_by_elf(uint16_t machine, uint8_t word_size, bool big_endian)
{
    const struct arch *const *arch = known;
    while (*arch && ((*arch)->elf_machine != machine || (*arch)->word_size != word_size ||
                     (*arch)->big_endian != big_endian))
        arch++;
    return *arch;
}
