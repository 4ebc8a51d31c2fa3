#include "unwind/tables/dwarf/entry.h"

#include <dwarf.h>
#include <string.h>

/* Strings and LEB128 numbers may be of any length, and a CIE is read for each of its FDEs. */
enum { CIE_HEADER_LIMIT = 256 };

const char *entry_read(const struct cfi_source *source, uint64_t offset, struct entry *entry)
{
    struct cursor section =
        cursor_over(source->frames.bytes, source->frames.size, source->big_endian);
    cursor_seek(&section, offset);
    uint64_t length = cursor_u32(&section);
    bool is_64_bit = length == UINT32_MAX;
    if (is_64_bit)
        length = cursor_uint(&section, 8);
    *entry = (struct entry){.kind = ENTRY_EMPTY, .body = cursor_take(&section, length)};
    if (section.failed)
        return "an entry reaches past the end of the section";
    if (length == 0)
        return NULL;

    size_t id_offset = entry->body.offset;
    size_t id_size = is_64_bit && source->is_debug_frame ? 8 : 4;
    uint64_t id = cursor_uint(&entry->body, id_size);
    uint64_t cie_id = source->is_debug_frame ? low_bytes(UINT64_MAX, id_size) : 0;
    entry->kind = id == cie_id ? ENTRY_CIE : ENTRY_FDE;
    entry->cie_offset = source->is_debug_frame ? id : id_offset - id;
    return entry->body.failed ? "an entry is too short" : NULL;
}

static struct pointer_bases bases_of(const struct cfi_source *source, const struct cie *cie)
{
    return (struct pointer_bases){.section = source->frames.address,
                                  .text = source->text_address,
                                  .data = source->data_address,
                                  .size = cie->address_size};
}

/* False for a letter that we do not know. */
static bool read_augmentation_letter(const struct cfi_source *source, char letter,
                                     struct cursor *data, struct cie *cie)
{
    switch (letter) {
    case 'R':
        cie->address_encoding = cursor_u8(data);
        return true;
    case 'P': { /* the personality routine, which only exceptions need */
        struct pointer_bases bases = bases_of(source, cie);
        uint8_t encoding = cursor_u8(data);
        if (encoding != DW_EH_PE_omit)
            pointer_read(data, encoding & (uint8_t)~DW_EH_PE_indirect, &bases);
        return true;
    }
    case 'L':
        cursor_skip(data, 1);
        return true;
    case 'S':
        cie->is_signal_frame = true;
        return true;
    case 'B': /* AArch64: return addresses are signed with key B */
    case 'G': /* AArch64: the frame's memory is tagged */
        return true;
    default:
        return false;
    }
}

static const char *read_augmentation(const struct cfi_source *source, const char *letters,
                                     struct cursor *header, struct cie *cie)
{
    /* Arm's own compiler says with this that it follows the standard. */
    if (strcmp(letters, "armcc+") == 0)
        return NULL;
    struct cursor sized, *data = header;
    if (*letters == 'z') {
        cie->has_augmentation_data = true;
        sized = cursor_take(header, cursor_uleb(header));
        data = &sized;
        letters++;
    }
    while (*letters && read_augmentation_letter(source, *letters, data, cie))
        letters++;
    /* With a length, what we do not know can be stepped over. */
    if (*letters && !cie->has_augmentation_data)
        return "a CIE has an unknown augmentation";
    return data->failed ? "a CIE's augmentation data is invalid" : NULL;
}

static const char *read_cie(const struct cfi_source *source, uint64_t offset, struct cie *cie)
{
    *cie = (struct cie){.offset = offset, .address_size = source->word_size};
    struct entry entry;
    if (entry_read(source, offset, &entry) || entry.kind != ENTRY_CIE)
        return "an FDE does not point to a CIE";
    struct cursor header = entry.body;
    if (cursor_left(&header) > CIE_HEADER_LIMIT)
        header.end = header.offset + CIE_HEADER_LIMIT;

    uint8_t version = cursor_u8(&header);
    if (version < 1 || version > 4)
        return "a CIE has an unknown version";
    const char *augmentation = cursor_string(&header);
    if (strncmp(augmentation, "eh", 2) == 0) { /* gcc 2's pointer to its exception table */
        cursor_skip(&header, source->word_size);
        augmentation += 2;
    }
    if (version == 4) {
        cie->address_size = cursor_u8(&header);
        cie->segment_size = cursor_u8(&header);
    }
    cie->code_factor = cursor_uleb(&header);
    cie->data_factor = cursor_sleb(&header);
    cie->return_column = version == 1 ? cursor_u8(&header) : cursor_uleb(&header);
    if (header.failed)
        return "a CIE is cut short";
    if (cie->address_size != 4 && cie->address_size != 8)
        return "a CIE has an unknown address size";

    const char *problem = read_augmentation(source, augmentation, &header, cie);
    cie->instructions = entry.body;
    cursor_seek(&cie->instructions, header.offset);
    cie->valid = !problem;
    return problem;
}

const char *entry_read_fde(const struct cfi_source *source, const struct entry *entry,
                           struct fde *fde)
{
    struct cie *cie = &fde->cie;
    if (entry->kind != ENTRY_FDE)
        return "an entry is not the FDE that it should be";
    if (!cie->valid || cie->offset != entry->cie_offset) {
        const char *problem = read_cie(source, entry->cie_offset, cie);
        if (problem)
            return problem;
    }
    struct cursor body = entry->body;
    fde->bases = bases_of(source, cie);
    cursor_skip(&body, cie->segment_size);
    fde->start = pointer_read(&body, cie->address_encoding, &fde->bases);
    fde->size = pointer_read(&body, cie->address_encoding & POINTER_FORMAT_MASK, &fde->bases);
    fde->bases.function = fde->start;
    if (cie->has_augmentation_data)
        cursor_skip(&body, cursor_uleb(&body));
    fde->instructions = body;
    return body.failed ? "an FDE is cut short or has an unknown address encoding" : NULL;
}
