/* Images of modules that have no file, from a target's memory. */
#include "unwind/elf/failure.h"
#include "unwind/elf/private.h"
#include "unwind/tables/dwarf/cfi.h"
#include "unwind/tables/exidx.h"
#include "unwind/tables/sframe.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    HEADERS_SIZE = 1024, /* enough for 17 program headers */
    HEADERS_SIZE_LIMIT = 4096,
    NOTES_SIZE_LIMIT = 4096,
    NOTE_SEGMENT_LIMIT = 8,
    EXTAB_ENTRY_LIMIT = 1028, /* two words, and up to 255 more */
    SMALL_EH_FRAME = 8192,    /* read whole, as look-ups would cost as much */
    SMALL_INDEX = 16384,      /* likewise, where reads are slow */
    INDEX_HEAD = 32,          /* the fields before its table */
    SLOW_SYMBOLS_LIMIT = 1 << 20,
    FETCH_BUDGET = 32 << 20,
};

struct loader {
    struct image *image;
    struct image_memory memory;
    const char *name;
    uint64_t bias;
    uint64_t budget;
    bool out_of_memory;
};

/* How much of `size` lies in the segment that holds `address`. */
static uint64_t within_segment(const struct image *image, uint64_t address, uint64_t size)
{
    const struct segment *segment = contents_segment_at(&image->contents, address);
    uint64_t left = segment ? segment->size - (address - segment->address) : 0;
    return size < left ? size : left;
}

static struct span fetch(void *context, uint64_t address, uint64_t size)
{
    struct loader *loader = context;
    struct image *image = loader->image;
    size = within_segment(image, address, size);
    if (!size)
        return (struct span){0};
    if (size <= loader->budget) {
        loader->budget -= size;
        uint8_t *bytes = image_allocate(image, (size_t)size);
        uint64_t source = address + loader->bias;
        if (!bytes)
            loader->out_of_memory = true;
        else if (loader->memory.read(loader->memory.context,
                                     image->file.word_size == 8 ? source : (uint32_t)source, bytes,
                                     (size_t)size))
            return (struct span){bytes, (size_t)size, address};
    }
    image_warn(image, "cannot read the tables of %s; give its file, or --sysroot", loader->name);
    return (struct span){0};
}

static struct span fetch_segment(struct loader *loader, uint32_t type)
{
    const Elf64_Phdr *segment = elf_file_segment(&loader->image->file, type);
    return segment ? fetch(loader, segment->p_vaddr, segment->p_filesz) : (struct span){0};
}

static void fetch_build_id(struct loader *loader)
{
    const struct elf_file *file = &loader->image->file;
    struct image_info *info = &loader->image->info;
    for (size_t i = 0, tried = 0; i < file->segment_count && tried < NOTE_SEGMENT_LIMIT; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type != PT_NOTE || segment->p_filesz > NOTES_SIZE_LIMIT)
            continue;
        tried++;
        info->build_id = notes_build_id(fetch(loader, segment->p_vaddr, segment->p_filesz),
                                        segment->p_align, file->big_endian);
        info->build_id_loaded = info->build_id.size != 0;
        if (info->build_id_loaded)
            return;
    }
}

/* Gives the zeros that `span` then stands for, or NULL. */
static uint8_t *leave_unfilled(struct loader *loader, uint64_t address, size_t size,
                               struct span *span)
{
    uint8_t *bytes = image_allocate(loader->image, size);
    loader->budget -= size;
    loader->out_of_memory |= !bytes;
    if (bytes)
        *span = (struct span){memset(bytes, 0, size), size, address};
    return bytes;
}

static void fetch_index(struct loader *loader)
{
    struct image *image = loader->image;
    const Elf64_Phdr *segment = elf_file_segment(&image->file, PT_GNU_EH_FRAME);
    uint64_t size = segment ? within_segment(image, segment->p_vaddr, segment->p_filesz) : 0;
    if (!loader->memory.is_slow || size <= SMALL_INDEX || size > loader->budget / 2) {
        image->eh_frame_header = fetch_segment(loader, PT_GNU_EH_FRAME);
        return;
    }
    struct span head = fetch(loader, segment->p_vaddr, INDEX_HEAD);
    if (head.size && (image->unfilled_index = leave_unfilled(loader, head.address, (size_t)size,
                                                             &image->eh_frame_header)))
        memcpy(image->unfilled_index, head.bytes, head.size);
}

static void fetch_eh_frame(struct loader *loader)
{
    struct image *image = loader->image;
    fetch_index(loader);
    struct span header = image->eh_frame_header;
    uint64_t address;
    if (!cfi_frames_address(header, image->file.word_size, image->file.big_endian, &address))
        return;
    /* Nothing gives its size. It ends at its header if that follows, or near its segment's end. */
    uint64_t size = within_segment(
        image, address, header.address > address ? header.address - address : UINT64_MAX);
    if ((size > SMALL_EH_FRAME || image->unfilled_index) && size > 0 && size <= loader->budget &&
        cfi_header_has_table(header, image->file.word_size, image->file.big_endian))
        image->unfilled_eh_frame = leave_unfilled(loader, address, (size_t)size, &image->eh_frame);
    else
        image->eh_frame = fetch(loader, address, size);
}

/* They are in no order of address, so naming one frame would take them all. */
static void fetch_symbols(struct loader *loader)
{
    struct image *image = loader->image;
    uint64_t limit = loader->memory.is_slow ? SLOW_SYMBOLS_LIMIT : UINT64_MAX;
    image->dynamic_symbols =
        symbol_table_by_segment(&image->file, loader->bias, limit, fetch, loader);
    if (image->dynamic_symbols.is_too_large)
        image_warn(image,
                   "%s has too many names to read from this stub; give its file, or --sysroot",
                   loader->name);
}

static void fetch_exidx(struct loader *loader)
{
    struct image *image = loader->image;
    image->contents.exidx = fetch_segment(loader, image->abi->exidx_type);
    uint64_t first, last;
    if (!exidx_extab_range(image->contents.exidx, image->file.big_endian, &first, &last))
        return;
    const struct segment *segment = contents_segment_at(&image->contents, first);
    if (segment)
        image->segments[segment - image->segments].bytes =
            fetch(loader, first, last - first + EXTAB_ENTRY_LIMIT);
}

static void fetch_descriptors(struct loader *loader)
{
    struct image *image = loader->image;
    uint64_t first = image->info.header_entry ? image->info.header_entry : UINT64_MAX;
    uint64_t last = image->info.header_entry;
    for (size_t i = 0; i < symbol_table_count(&image->dynamic_symbols); i++) {
        struct symbol_entry entry = symbol_table_entry(&image->dynamic_symbols, i);
        const struct segment *segment = contents_segment_at(&image->contents, entry.value);
        if (entry.type != STT_FUNC || !entry.defined || !segment || segment->executable)
            continue;
        first = entry.value < first ? entry.value : first;
        last = entry.value > last ? entry.value : last;
    }
    if (first <= last)
        image->descriptors = fetch(loader, first, last - first + image->file.word_size);
    image->descriptors_bias = loader->bias;
}

static bool fetch_headers(struct loader *loader, uint64_t address, struct image_error *error)
{
    _Alignas(Elf64_Ehdr) uint8_t bytes[HEADERS_SIZE_LIMIT];
    struct elf_file *file = &loader->image->file;
    for (size_t size = HEADERS_SIZE;; size = sizeof bytes) {
        if (!loader->memory.read(loader->memory.context, address, bytes, size))
            return fail_image(error, IMAGE_ABSENT, "cannot read the headers of %s", loader->name);
        if (!elf_file_from_headers(file, bytes, size, loader->name, error))
            return false;
        if (file->segment_count == file->header.e_phnum || size == sizeof bytes)
            return true;
        elf_file_close(file);
    }
}

static bool load(struct loader *loader, uint64_t header, struct image_error *error)
{
    struct image *image = loader->image;
    if (!fetch_headers(loader, header, error) || !image_lay_out(image, loader->name, error))
        return false;
    const Elf64_Phdr *first = elf_file_segment(&image->file, PT_LOAD);
    if (!first)
        return fail_image(error, IMAGE_INVALID, "%s has only empty segments", loader->name);
    loader->bias = header - (first->p_vaddr - first->p_offset);
    if (image->file.word_size == 4)
        loader->bias = (uint32_t)loader->bias;

    fetch_build_id(loader);
    fetch_eh_frame(loader);
    image->contents.sframe = fetch_segment(loader, SFRAME_SEGMENT_TYPE);
    if (image->abi->exidx_type)
        fetch_exidx(loader);
    fetch_symbols(loader);
    if (image->abi->descriptors)
        fetch_descriptors(loader);
    const char *interpreter = string_at(fetch_segment(loader, PT_INTERP), 0);
    image->info.interpreter = *interpreter ? interpreter : NULL;
    struct symbol entry;
    if (image_code_address(image, image->info.header_entry, &entry))
        image->contents.entry = entry.address;
    return !loader->out_of_memory || fail_no_memory(error);
}

struct image *image_from_memory(struct image_memory memory, uint64_t header,
                                const struct image_search *search, uint64_t *bias,
                                struct image_error *error)
{
    char name[48];
    snprintf(name, sizeof name, "the module at 0x%" PRIx64, header);
    struct loader loader = {image_new(search), memory, name, .budget = FETCH_BUDGET};
    if (!loader.image) {
        fail_no_memory(error);
        return NULL;
    }
    if (!load(&loader, header, error)) {
        image_free(loader.image);
        return NULL;
    }
    *bias = loader.bias;
    return loader.image;
}
