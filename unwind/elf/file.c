#include "unwind/elf/file.h"

#include "unwind/elf/failure.h"

#include <errno.h>
#include <gelf.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static struct span file_bytes(const struct elf_file *file, uint64_t offset, uint64_t size,
                              uint64_t address)
{
    if (offset >= file->mapping.size)
        return (struct span){0};
    size_t left = file->mapping.size - (size_t)offset;
    return (struct span){file->mapping.bytes + offset, size < left ? (size_t)size : left, address};
}

struct span elf_file_segment_bytes(const struct elf_file *file, const Elf64_Phdr *segment)
{
    if (!segment)
        return (struct span){0};
    return file_bytes(file, segment->p_offset, segment->p_filesz, segment->p_vaddr);
}

struct span elf_file_section_bytes(const struct elf_file *file, const Elf64_Shdr *section)
{
    if (!section || section->sh_type == SHT_NOBITS)
        return (struct span){0};
    return file_bytes(file, section->sh_offset, section->sh_size, section->sh_addr);
}

const char *string_at(struct span strings, uint64_t offset)
{
    if (offset >= strings.size)
        return "";
    const uint8_t *string = strings.bytes + offset;
    bool ends = !strings.bytes[strings.size - 1] || memchr(string, 0, strings.size - offset);
    return ends ? (const char *)string : "";
}

/* Both keep the headers before a damaged one, and give false only when out of memory. */
static bool read_segments(struct elf_file *file, Elf *elf)
{
    size_t count;
    if (elf_getphdrnum(elf, &count) != 0 || count == 0)
        return true;
    file->segments = calloc(count, sizeof *file->segments);
    if (!file->segments)
        return false;
    while (file->segment_count < count &&
           gelf_getphdr(elf, (int)file->segment_count, &file->segments[file->segment_count]))
        file->segment_count++;
    return true;
}

static bool read_sections(struct elf_file *file, Elf *elf)
{
    size_t count, names;
    if (elf_getshdrnum(elf, &count) != 0 || count == 0)
        return true;
    file->sections = calloc(count, sizeof *file->sections);
    if (!file->sections)
        return false;
    while (file->section_count < count &&
           gelf_getshdr(elf_getscn(elf, file->section_count), &file->sections[file->section_count]))
        file->section_count++;
    if (elf_getshdrstrndx(elf, &names) == 0 && names < file->section_count)
        file->section_names = elf_file_section_bytes(file, &file->sections[names]);
    return true;
}

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static bool read_headers(struct elf_file *file, uint8_t *bytes, size_t size, const char *name,
                         struct image_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);

    if (size < SELFMAG || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return fail_image(error, IMAGE_INVALID, "%s is not an ELF file", name);
    errno = 0; /* libelf's error numbers are private */
    Elf *elf = size < sizeof(Elf64_Ehdr) ? NULL : elf_memory((char *)bytes, size);
    bool read = elf && gelf_getehdr(elf, &file->header);
    if (!read && errno == ENOMEM)
        fail_no_memory(error);
    else if (!read)
        fail_image(error, IMAGE_INVALID, "%s has a damaged or truncated ELF header", name);
    else if (!read_segments(file, elf) || !read_sections(file, elf))
        read = fail_no_memory(error);
    elf_end(elf);
    file->word_size = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    file->big_endian = file->header.e_ident[EI_DATA] == ELFDATA2MSB;
    return read;
}

bool elf_file_open(struct elf_file *file, const char *path, struct image_error *error)
{
    *file = (struct elf_file){0};
    if (mapping_open(&file->mapping, path, error) &&
        read_headers(file, file->mapping.bytes, file->mapping.size, path, error))
        return true;
    elf_file_close(file);
    return false;
}

bool elf_file_adopt(struct elf_file *file, const char *name, uint8_t *bytes, size_t size,
                    struct image_error *error)
{
    bytes[size] = 0;
    *file = (struct elf_file){.mapping = {.path = strdup(name), .bytes = bytes, .size = size}};
    if (file->mapping.path ? read_headers(file, bytes, size, name, error) : fail_no_memory(error))
        return true;
    elf_file_close(file);
    return false;
}

bool elf_file_from_headers(struct elf_file *file, uint8_t *bytes, size_t size, const char *name,
                           struct image_error *error)
{
    *file = (struct elf_file){0};
    bool read = read_headers(file, bytes, size, name, error);
    file->section_count = 0; /* they are not loaded, whatever lies at their offset */
    if (!read)
        elf_file_close(file);
    return read;
}

void elf_file_close(struct elf_file *file)
{
    mapping_close(&file->mapping);
    free(file->segments);
    free(file->sections);
    *file = (struct elf_file){0};
}

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        if (file->segments[i].p_type == type && file->segments[i].p_filesz)
            return &file->segments[i];
    }
    return NULL;
}

const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *name)
{
    for (size_t i = 0; i < file->section_count; i++) {
        const Elf64_Shdr *section = &file->sections[i];
        if (section->sh_type != SHT_NOBITS && section->sh_size &&
            strcmp(string_at(file->section_names, section->sh_name), name) == 0)
            return section;
    }
    return NULL;
}

const Elf64_Shdr *elf_file_code_section_at(const struct elf_file *file, uint64_t address)
{
    for (size_t i = 0; i < file->section_count; i++) {
        const Elf64_Shdr *section = &file->sections[i];
        if (section->sh_flags & SHF_EXECINSTR && address - section->sh_addr < section->sh_size)
            return section;
    }
    return NULL;
}

const Elf64_Shdr *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
    for (size_t i = 0; i < file->section_count; i++) {
        if (file->sections[i].sh_type == type && file->sections[i].sh_size)
            return &file->sections[i];
    }
    return NULL;
}

bool elf_file_cut_short(const struct elf_file *file)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD &&
            elf_file_segment_bytes(file, segment).size < segment->p_filesz)
            return true;
    }
    return file->header.e_shoff && file->section_count < file->header.e_shnum;
}

struct span notes_build_id(struct span notes, uint64_t alignment, bool big_endian)
{
    size_t padding_mask = alignment == 8 ? 7 : 3;
    struct cursor cursor = cursor_over(notes.bytes, notes.size, big_endian);
    while (cursor_left(&cursor)) {
        uint32_t name_size = cursor_u32(&cursor), size = cursor_u32(&cursor);
        uint32_t type = cursor_u32(&cursor);
        size_t name = cursor.offset;
        cursor_skip(&cursor, name_size);
        cursor_skip(&cursor, -cursor.offset & padding_mask);
        size_t body = cursor.offset;
        if (cursor_skip(&cursor, size) && type == NT_GNU_BUILD_ID && size <= BUILD_ID_LIMIT &&
            name_size == sizeof ELF_NOTE_GNU &&
            memcmp(notes.bytes + name, ELF_NOTE_GNU, name_size) == 0)
            return (struct span){notes.bytes + body, size, notes.address + body};
        cursor_skip(&cursor, -cursor.offset & padding_mask);
    }
    return (struct span){0};
}

struct span elf_file_build_id(const struct elf_file *file, bool *loaded)
{
    struct span id = {0};
    /* Sections lead: a debug file's segments describe the file that it was split from. */
    for (size_t i = 0; i < file->section_count && !id.size; i++) {
        const Elf64_Shdr *section = &file->sections[i];
        if (section->sh_type != SHT_NOTE)
            continue;
        id = notes_build_id(elf_file_section_bytes(file, section), section->sh_addralign,
                            file->big_endian);
        *loaded = id.size && section->sh_flags & SHF_ALLOC;
    }
    for (size_t i = 0; i < file->segment_count && !id.size; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type != PT_NOTE)
            continue;
        id = notes_build_id(elf_file_segment_bytes(file, segment), segment->p_align,
                            file->big_endian);
        *loaded = id.size && segment->p_memsz;
    }
    return id;
}
