#include "unwind/elf/overlays.h"

#include "unwind/elf/private.h"

enum { SECTION_LIMIT = 1024, OVERLAY_LIMIT = 256 };

static bool is_loaded(const Elf64_Shdr *section)
{
    return section->sh_flags & SHF_ALLOC && section->sh_type == SHT_PROGBITS && section->sh_size;
}

static bool is_overlay(const struct elf_file *file, const Elf64_Shdr *section)
{
    if (!is_loaded(section) || !(section->sh_flags & SHF_EXECINSTR))
        return false;
    for (size_t i = 0; i < file->section_count && i < SECTION_LIMIT; i++) {
        const Elf64_Shdr *other = &file->sections[i];
        if (other != section && is_loaded(other) &&
            (other->sh_addr - section->sh_addr < section->sh_size ||
             section->sh_addr - other->sh_addr < other->sh_size))
            return true;
    }
    return false;
}

static struct segment part_of(const struct segment *whole, uint64_t start, uint64_t end)
{
    struct segment part = {start, end - start, {0}, whole->executable, whole->writable};
    uint64_t skipped = start - whole->bytes.address;
    if (skipped < whole->bytes.size) {
        uint64_t left = whole->bytes.size - skipped;
        part.bytes = (struct span){whole->bytes.bytes + skipped,
                                   (size_t)(left < part.size ? left : part.size), start};
    }
    return part;
}

/* The first edge of an overlay after `address`, and whether one covers that address. */
static uint64_t next_edge(const struct image_info *info, uint64_t address, bool *covered)
{
    uint64_t edge = UINT64_MAX;
    *covered = false;
    for (size_t i = 0; i < info->overlay_count; i++) {
        struct span code = info->overlays[i].code;
        uint64_t next = code.address > address ? code.address : code.address + code.size;
        *covered |= address - code.address < code.size;
        edge = next > address && next < edge ? next : edge;
    }
    return edge;
}

/* Where the overlays lie there is still memory, but its contents are not known. */
static bool carve_segments(struct image *image)
{
    struct contents *contents = &image->contents;
    size_t room = contents->segment_count + 4 * image->info.overlay_count, count = 0;
    struct segment *parts = image_allocate(image, room * sizeof *parts);
    if (!parts)
        return false;
    for (size_t i = 0; i < contents->segment_count; i++) {
        const struct segment *whole = &contents->segments[i];
        uint64_t end = whole->address + whole->size;
        for (uint64_t start = whole->address, edge; start < end; start = edge) {
            bool covered;
            edge = next_edge(&image->info, start, &covered);
            edge = edge < end ? edge : end;
            struct segment part = part_of(whole, start, edge);
            if (covered)
                part = (struct segment){start, edge - start, .writable = whole->writable};
            struct contents so_far = {.segments = parts, .segment_count = count};
            bool is_repeated = covered && contents_segment_at(&so_far, start);
            if (!is_repeated && count < room)
                parts[count++] = part;
        }
    }
    contents->segments = image->segments = parts;
    contents->segment_count = count;
    return true;
}

bool overlays_separate(struct image *image)
{
    const struct elf_file *file = &image->file;
    struct overlay *overlays = NULL;
    size_t count = 0;
    for (size_t i = 0; i < file->section_count && i < SECTION_LIMIT && count < OVERLAY_LIMIT; i++) {
        struct span code = elf_file_section_bytes(file, &file->sections[i]);
        if (code.address + code.size <= code.address || !is_overlay(file, &file->sections[i]))
            continue;
        if (!overlays && !(overlays = image_allocate(image, OVERLAY_LIMIT * sizeof *overlays)))
            return false;
        overlays[count++] = (struct overlay){code, i};
    }
    image->info.overlays = overlays;
    image->info.overlay_count = count;
    return count == 0 || carve_segments(image);
}

bool overlays_hide(const struct image *image, const struct symbol_entry *entry)
{
    if (image->whole)
        return entry->section_index != image->overlay_section;
    for (size_t i = 0; i < image->info.overlay_count; i++) {
        if (entry->section_index == image->info.overlays[i].section)
            return true;
    }
    return false;
}

struct image *image_open_overlay(struct image *whole, size_t index)
{
    struct image *image = image_new(&whole->search);
    if (!image || !(image->segments = image_allocate(image, sizeof *image->segments))) {
        image_release(image);
        return NULL;
    }
    struct span code = whole->info.overlays[index].code;
    image->whole = image_retain(whole);
    image->overlay_section = whole->info.overlays[index].section;
    image->file = whole->file;
    image->arch = whole->arch;
    image->abi = whole->abi;
    image->info = whole->info;
    image->info.start = code.address;
    image->info.end = code.address + code.size;
    image->info.overlay_count = 0;
    image->segments[0] = (struct segment){code.address, code.size, code, .executable = true};
    image->contents.segments = image->segments;
    image->contents.segment_count = 1;
    image->contents.entry = whole->contents.entry;
    image->contents.big_endian = whole->contents.big_endian;
    image->contents.flags = whole->contents.flags;
    image->contents.ready = PART_TABLES | PART_DEBUG_FRAME | PART_PDR;
    return image;
}
