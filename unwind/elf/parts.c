/* The parts of an image's contents, each made when it is first asked for. */
#include "unwind/array.h"
#include "unwind/elf/private.h"
#include "unwind/elf/symbols.h"
#include "unwind/tables/dwarf/cfi.h"
#include "unwind/tables/pdr.h"

#include <string.h>

static bool prepare_locked(struct image *image, unsigned parts);

/* Position-independent files start at 0 too, but with their headers. */
static bool may_have_code_at_zero(const struct elf_file *file)
{
    for (size_t i = 0; i < file->section_count; i++) {
        if (file->sections[i].sh_flags & SHF_EXECINSTR && file->sections[i].sh_addr == 0)
            return true;
    }
    return false;
}

/* A JIT compiler's .text has an address, but may hold no bytes. */
static uint64_t section_address(const struct elf_file *file, const char *name)
{
    for (size_t i = 0; i < file->section_count; i++) {
        if (strcmp(string_at(file->section_names, file->sections[i].sh_name), name) == 0)
            return file->sections[i].sh_addr;
    }
    return 0;
}

static struct cfi_table *index_frames(struct image *image, struct cfi_source source)
{
    source.word_size = image->file.word_size;
    source.big_endian = image->file.big_endian;
    source.text_address = section_address(&image->file, ".text");
    source.data_address = section_address(&image->file, ".got");
    if (may_have_code_at_zero(&image->file)) {
        if (!prepare_locked(image, PART_SYMBOLS))
            return NULL;
        const struct symbol *symbol = contents_symbol_at(&image->contents, 0);
        source.size_at_zero = symbol ? symbol->size : 0;
    }
    return cfi_table_new(&source);
}

static bool make_tables(struct image *image)
{
    if (!image->eh_frame.size)
        return true;
    image->contents.eh_frame = image->eh_frame_table =
        index_frames(image, (struct cfi_source){.frames = image->eh_frame,
                                                .header = image->eh_frame_header,
                                                .unfilled = image->unfilled_eh_frame,
                                                .unfilled_header = image->unfilled_index});
    return image->eh_frame_table != NULL;
}

static bool make_debug_frame(struct image *image)
{
    static const char name[] = ".debug_frame";
    const struct elf_file *file =
        section_exists(&image->file, name) ? &image->file : image_debug_file(image);
    struct section *section = &image->debug_frame;
    section_close(section);
    if (!file || !section_open(section, image, file, name) || !section_fill(section, UINT64_MAX))
        return false;
    if (!section->whole.size)
        return true;
    image->contents.debug_frame = image->debug_frame_table =
        index_frames(image, (struct cfi_source){.frames = section->whole, .is_debug_frame = true});
    return image->debug_frame_table != NULL;
}

static uint64_t function_limit(const void *context, uint64_t start)
{
    const struct image *image = context;
    const struct symbol *own = contents_symbol_at(&image->contents, start);
    if (own && own->sized)
        return own->address + own->size;
    const Elf64_Shdr *section = elf_file_code_section_at(&image->file, start);
    if (!section)
        return 0;
    const struct symbol *next = contents_symbol_after(&image->contents, start);
    uint64_t end = section->sh_addr + section->sh_size;
    return next && next->address < end ? next->address : end;
}

static bool make_pdr(struct image *image)
{
    if (!image->pdr.size)
        return true;
    if (!prepare_locked(image, PART_SYMBOLS))
        return false;
    image->contents.pdr = image->pdr_table = pdr_table_new(
        &(struct pdr_source){image->pdr, image->file.big_endian, function_limit, image});
    return image->pdr_table != NULL;
}

/* The tables help to tell where a label ends, unless they need the symbols themselves. */
static bool make_symbols(struct image *image)
{
    return (may_have_code_at_zero(&image->file) || prepare_locked(image, PART_TABLES)) &&
           symbols_index(image);
}

static const struct {
    enum part part;
    bool (*make)(struct image *image); /* false when out of memory */
} makers[] = {
    {PART_TABLES, make_tables},
    {PART_DEBUG_FRAME, make_debug_frame},
    {PART_SYMBOLS, make_symbols},
    {PART_PDR, make_pdr},
};

static bool prepare_locked(struct image *image, unsigned parts)
{
    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        if (!(parts & makers[i].part) || contents_ready(&image->contents, makers[i].part))
            continue;
        if (image_intact(image) && !makers[i].make(image))
            return false;
        atomic_fetch_or_explicit(&image->contents.ready, makers[i].part, memory_order_release);
    }
    return true;
}

bool image_prepare(struct image *image, unsigned parts)
{
    if (contents_ready(&image->contents, parts))
        return true;
    pthread_mutex_lock(&image->parts_lock);
    bool prepared = prepare_locked(image, parts);
    pthread_mutex_unlock(&image->parts_lock);
    return prepared;
}
