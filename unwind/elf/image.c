/* An image's memory, warnings and layout. */
#include "unwind/arch.h"
#include "unwind/elf/private.h"

#include "unwind/elf/failure.h"
#include "unwind/tables/dwarf/cfi.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct block {
    struct block *next;
    max_align_t bytes[];
};

void *image_allocate(struct image *image, size_t size)
{
    struct block *block = malloc(sizeof *block + size);
    if (!block)
        return NULL;
    block->next = atomic_exchange(&image->blocks, block);
    return block->bytes;
}

char *image_copy_string(struct image *image, const char *string, size_t length)
{
    char *copy = image_allocate(image, length + 1);
    if (copy) {
        memcpy(copy, string, length);
        copy[length] = '\0';
    }
    return copy;
}

static bool copy_search(struct image *image, const struct image_search *search)
{
    const char **dirs = image_allocate(image, search->debug_dir_count * sizeof *dirs);
    if (!dirs)
        return false;
    for (size_t i = 0; i < search->debug_dir_count; i++) {
        dirs[i] = image_copy_string(image, search->debug_dirs[i], strlen(search->debug_dirs[i]));
        if (!dirs[i])
            return false;
    }
    image->search.find_arch = search->find_arch;
    image->search.debug_dirs = dirs;
    image->search.debug_dir_count = search->debug_dir_count;
    if (!search->sysroot)
        return true;
    image->search.sysroot = image_copy_string(image, search->sysroot, strlen(search->sysroot));
    return image->search.sysroot != NULL;
}

struct image *image_new(const struct image_search *search)
{
    struct image *image = malloc(sizeof *image);
    if (!image)
        return NULL;
    *image = (struct image){.references = 1,
                            .names_lock = PTHREAD_MUTEX_INITIALIZER,
                            .parts_lock = PTHREAD_MUTEX_INITIALIZER,
                            .debug_file_lock = PTHREAD_MUTEX_INITIALIZER};
    if (search && !copy_search(image, search)) {
        image_free(image);
        return NULL;
    }
    return image;
}

void image_free(struct image *image)
{
    names_state_free(image->names);
    cfi_table_free(image->eh_frame_table);
    cfi_table_free(image->debug_frame_table);
    section_close(&image->debug_frame);
    free(image->pdr_table);
    free(image->symbols);
    free(image->twins.items);
    elf_file_close(&image->debug_file);
    if (image->whole)
        image_release(image->whole);
    else
        elf_file_close(&image->file);
    for (struct block *block = image->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    pthread_mutex_destroy(&image->names_lock);
    pthread_mutex_destroy(&image->parts_lock);
    pthread_mutex_destroy(&image->debug_file_lock);
    free(image);
}

static void add_segment(struct image *image, const Elf64_Phdr *header)
{
    struct image_info *info = &image->info;
    struct span bytes = elf_file_segment_bytes(&image->file, header);
    if (bytes.size > header->p_memsz)
        bytes.size = (size_t)header->p_memsz;
    if (!image->contents.segment_count || header->p_vaddr < info->start)
        info->start = header->p_vaddr;
    if (header->p_vaddr + header->p_memsz > info->end)
        info->end = header->p_vaddr + header->p_memsz;
    image->segments[image->contents.segment_count++] = (struct segment){
        header->p_vaddr, header->p_memsz, bytes, header->p_flags & PF_X, header->p_flags & PF_W};
}

void image_identify(struct image *image)
{
    static const struct elf_abi plain;
    const struct elf_file *file = &image->file;
    uint32_t flags = file->header.e_flags;
    if (image->search.find_arch)
        image->arch = image->search.find_arch(file->header.e_machine, flags, file->word_size,
                                              file->big_endian);
    image->abi = image->arch ? image->arch->elf : &plain;
    while ((flags & image->abi->flags_mask) != image->abi->flags)
        image->abi = image->abi->otherwise;
}

static bool is_for_microcontroller(const struct image *image)
{
    const struct elf_file *file = &image->file;
    if (!image->abi->attributes_section)
        return false;
    struct span section =
        elf_file_section_bytes(file, elf_file_section(file, image->abi->attributes_section));
    return image->abi->names_microcontroller(
        cursor_over(section.bytes, section.size, file->big_endian));
}

bool image_lay_out(struct image *image, const char *name, struct image_error *error)
{
    const struct elf_file *file = &image->file;
    const Elf64_Ehdr *header = &file->header;
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN && !image->is_generated)
        return fail_image(error, IMAGE_INVALID, "%s is %s; give a linked program or library", name,
                          header->e_type == ET_REL    ? "an object file"
                          : header->e_type == ET_CORE ? "a core file"
                                                      : "an unknown kind of ELF file");
    image_identify(image);
    image->info = (struct image_info){.path = image->is_generated ? NULL : file->mapping.path,
                                      .machine = header->e_machine,
                                      .flags = header->e_flags,
                                      .word_size = file->word_size,
                                      .int64_alignment = image->abi->packs_int64 ? 4 : 8,
                                      .big_endian = file->big_endian,
                                      .movable = header->e_type == ET_DYN,
                                      .header_entry = header->e_entry};
    image->info.for_microcontroller = is_for_microcontroller(image);
    image->contents.ready = image->abi->pdr ? 0 : PART_PDR; /* there is nothing to wait for */
    image->contents.big_endian = file->big_endian;
    image->contents.flags = header->e_flags;
    image->segments = image_allocate(image, file->segment_count * sizeof *image->segments);
    image->contents.segments = image->segments;
    if (!image->segments)
        return fail_no_memory(error);
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_vaddr + segment->p_memsz > segment->p_vaddr)
            add_segment(image, segment);
        if (segment->p_type == PT_DYNAMIC) {
            image->info.dynamic_address = segment->p_vaddr;
            image->info.dynamic_size = segment->p_memsz;
        }
    }
    if (!image->contents.segment_count)
        return fail_image(error, IMAGE_INVALID,
                          "%s has no loadable segments; it is damaged or truncated", name);
    return true;
}

static bool read_descriptor(const struct image *image, uint64_t address, uint64_t *code)
{
    struct span held = image->descriptors;
    if (!held.size)
        held = contents_bytes_at(&image->contents, address);
    struct cursor cursor = cursor_over(held.bytes, held.size, image->file.big_endian);
    cursor_seek(&cursor, address - held.address);
    *code = cursor_uint(&cursor, image->file.word_size) - image->descriptors_bias;
    const struct segment *segment = contents_segment_at(&image->contents, *code);
    return !cursor.failed && segment && segment->executable;
}

bool image_code_address(const struct image *image, uint64_t pointer, struct symbol *code)
{
    code->isa = (uint8_t)(pointer & image->abi->isa_mask);
    code->address = pointer - code->isa;
    if (!image->abi->descriptors)
        return true;
    /* Firmware keeps descriptors and code in one segment, so the section decides if it is known. */
    const Elf64_Shdr *section = elf_file_section(&image->file, ".opd");
    const struct segment *segment = contents_segment_at(&image->contents, pointer);
    bool is_descriptor =
        section ? pointer - section->sh_addr < section->sh_size : segment && !segment->executable;
    return !is_descriptor || read_descriptor(image, pointer, &code->address);
}

void image_warn(struct image *image, const char *format, ...)
{
    char text[1024];
    image = image->whole ? image->whole : image;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    const char *copy = NULL;
    for (size_t i = 0; i < IMAGE_WARNING_LIMIT; i++) {
        const char *held = image->warnings[i];
        if (!held) {
            copy = copy ? copy : image_copy_string(image, text, strlen(text));
            if (!copy || atomic_compare_exchange_strong(&image->warnings[i], &held, copy))
                return;
        }
        if (strcmp(held, text) == 0)
            return;
    }
}

const char *image_warning(struct image *image, size_t index)
{
    image = image->whole ? image->whole : image;
    return index < IMAGE_WARNING_LIMIT ? image->warnings[index] : NULL;
}

static void check_mapping(struct image *image, const struct mapping *mapping)
{
    if (image->rewritten || mapping_intact(mapping))
        return;
    image->rewritten = true;
    image_warn(image, "%s was rewritten while in use; attach again to load it afresh",
               mapping->path);
}

bool image_intact(struct image *image)
{
    image = image->whole ? image->whole : image;
    check_mapping(image, &image->file.mapping);
    if (image->debug_file_sought)
        check_mapping(image, &image->debug_file.mapping);
    return !image->rewritten;
}

const struct image_info *image_info(const struct image *image)
{
    return &image->info;
}

const struct contents *image_contents(const struct image *image)
{
    return &image->contents;
}
