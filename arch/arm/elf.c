/* What ARM's ABI adds to ELF. */
#include "arch/arm/arm.h"
#include "arch/plt.h"

#include <elf.h>
#include <string.h>

enum { TAG_FILE = 1, TAG_CPU_RAW_NAME = 4, TAG_CPU_NAME, TAG_PROFILE = 7, TAG_COMPATIBILITY = 32 };

static uint64_t find_profile(struct cursor *list)
{
    while (!list->failed) {
        uint64_t tag = cursor_uleb(list);
        bool is_text = tag == TAG_CPU_RAW_NAME || tag == TAG_CPU_NAME ||
                       (tag > TAG_COMPATIBILITY && tag % 2 == 1);
        uint64_t value = is_text ? 0 : cursor_uleb(list);
        if (tag == TAG_PROFILE)
            return value;
        if (is_text || tag == TAG_COMPATIBILITY)
            cursor_string(list);
    }
    return 0;
}

/* A version byte; then the public subsection, whose first list is about the whole file. */
static bool names_microcontroller(struct cursor attributes)
{
    enum { LIST_HEADER = 5 };
    if (cursor_u8(&attributes) != 'A' || !cursor_skip(&attributes, sizeof(uint32_t)))
        return false;
    const char *vendor = cursor_string(&attributes);
    if (attributes.failed || strcmp(vendor, "aeabi") != 0 || cursor_u8(&attributes) != TAG_FILE)
        return false;
    struct cursor list = cursor_take(&attributes, cursor_u32(&attributes) - (uint64_t)LIST_HEADER);
    return find_profile(&list) == 'M';
}

static uint32_t rotated(uint32_t word)
{
    uint32_t value = word & 0xff, rotation = (word >> 8 & 15) * 2;
    return rotation ? value >> rotation | value << (32 - rotation) : value;
}

static bool match_stub(struct plt_site *site, struct plt_stub *stub)
{
    size_t start = site->code.offset;
    struct cursor ahead = site->code;
    if (cursor_u16(&ahead) == 0x4778 && cursor_skip(&site->code, 4)) /* bx pc */
        stub->other_entry_size = 4;
    uint32_t word;
    if (!plt_take(site, 0xfffff000, 0xe28fc000, &word)) /* add ip, pc, #N */
        return false;
    stub->slot = site->address + stub->other_entry_size + 8 + rotated(word);
    for (int i = 0; i < 2 && plt_take(site, 0xfffff000, 0xe28cc000, &word);
         i++) /* add ip, ip, #N */
        stub->slot += rotated(word);
    if (!plt_take(site, 0xfffff000, 0xe5bcf000, &word)) /* ldr pc, [ip, #N]! */
        return false;
    stub->slot += word & 0xfff;
    stub->size = (uint8_t)(site->code.offset - start);
    return true;
}

/* bkpt and udf in Thumb, udf.w in either order of its halves, and bkpt and udf in ARM. */
static const struct breakpoint_form breakpoints[] = {{2, 0xbe00, 0xff},
                                                     {2, 0xde00, 0xff},
                                                     {4, 0xa000f7f0, 0},
                                                     {4, 0xf7f0a000, 0},
                                                     {4, 0xe1200070, 0xfff0f},
                                                     {4, 0xe7f000f0, 0xfff0f},
                                                     {0}};
static const struct relocation_form relocations[] = {
    {R_ARM_ABS32, 4, false}, {R_ARM_REL32, 4, true}, {0}};

const struct elf_abi arm_elf = {
    .isa_mask = 1,
    .mapping_letters = "at",
    .exidx_type = SHT_ARM_EXIDX,
    .breakpoints = breakpoints,
    .relocations = relocations,
    .plt = {match_stub, .alignment = 4, .little_endian_code_flag = EF_ARM_BE8},
    .attributes_section = ".ARM.attributes",
    .names_microcontroller = names_microcontroller,
};
