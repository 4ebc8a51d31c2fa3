#include "unwind/elf/section.h"

#include "unwind/elf/inflater.h"
#include "unwind/elf/private.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    PACKED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD */
    /* Large debug sections shrink to between a third and a twentieth. */
    RATIO_LIMIT = 64,
    ANY_RATIO_MIB = 64,
    SIZE_LIMIT_MIB = 2047,
};

struct packed {
    uint32_t method;
    uint64_t size;
    struct cursor payload;
};

/* The GNU form that came before SHF_COMPRESSED renames ".debug_x" to ".zdebug_x". */
static const Elf64_Shdr *find_renamed(const struct elf_file *file, const char *name)
{
    char renamed[SECTION_NAME_SIZE];
    snprintf(renamed, sizeof renamed, ".z%s", name + 1);
    return elf_file_section(file, renamed);
}

bool section_exists(const struct elf_file *file, const char *name)
{
    return elf_file_section(file, name) || find_renamed(file, name);
}

static struct packed read_gabi_header(const struct elf_file *file, struct span stored)
{
    struct packed packed = {.payload = cursor_over(stored.bytes, stored.size, file->big_endian)};
    packed.method = cursor_u32(&packed.payload);
    cursor_skip(&packed.payload, file->word_size - 4U);
    packed.size = cursor_uint(&packed.payload, file->word_size);
    cursor_skip(&packed.payload, file->word_size);
    return packed;
}

static struct packed read_gnu_header(struct span stored)
{
    enum { MAGIC = 0x5a4c4942 }; /* "ZLIB" */
    struct packed packed = {.payload = cursor_over(stored.bytes, stored.size, true)};
    packed.method = cursor_u32(&packed.payload) == MAGIC ? ELFCOMPRESS_ZLIB : 0;
    packed.size = cursor_uint(&packed.payload, 8);
    return packed;
}

static void warn_damaged(struct image *image, const char *path, const char *name)
{
    image_warn(image, "%s: %s is damaged or cut short; rebuild or reinstall the file", path, name);
}

static bool is_too_large(uint64_t size, size_t packed_size)
{
    return size > (uint64_t)SIZE_LIMIT_MIB << 20 ||
           (size > (uint64_t)ANY_RATIO_MIB << 20 && size / RATIO_LIMIT > packed_size);
}

static bool start_inflating(struct section *section, struct image *image,
                            const struct elf_file *file, const char *name, struct packed packed)
{
    const char *path = file->mapping.path;
    size_t packed_size = cursor_left(&packed.payload);
    if (packed_size && packed.method != ELFCOMPRESS_ZLIB && packed.method != PACKED_BY_ZSTD) {
        image_warn(image,
                   "%s: debug sections are compressed by a method other than zlib and zstd; "
                   "convert them with objcopy --compress-debug-sections=zlib",
                   path);
        return true;
    }
    if (!packed_size) {
        warn_damaged(image, path, name);
        return true;
    }
    if (is_too_large(packed.size, packed_size)) {
        image_warn(image,
                   "%s: %s is damaged, or too large to unpack (%" PRIu64 " MiB); if the size is "
                   "right, unpack it with objcopy --decompress-debug-sections",
                   path, name, packed.size >> 20);
        return true;
    }
    struct span input = {packed.payload.bytes + packed.payload.offset, packed_size, 0};
    struct inflater *inflater = inflater_new(
        packed.method == PACKED_BY_ZSTD ? &zstd_codec : &zlib_codec, input, (size_t)packed.size);
    if (!inflater)
        return false;
    *section = (struct section){
        {inflater_output(inflater), (size_t)packed.size, 0}, inflater, image, file, ""};
    snprintf(section->name, sizeof section->name, "%s", name);
    return true;
}

bool section_open(struct section *section, struct image *image, const struct elf_file *file,
                  const char *name)
{
    *section = (struct section){0};
    const Elf64_Shdr *plain = elf_file_section(file, name);
    const Elf64_Shdr *header = plain ? plain : find_renamed(file, name);
    if (!header)
        return true;
    struct span stored = elf_file_section_bytes(file, header);
    if (stored.size < header->sh_size)
        warn_damaged(image, file->mapping.path, name);
    if (header->sh_flags & SHF_COMPRESSED)
        return start_inflating(section, image, file, name, read_gabi_header(file, stored));
    if (!plain)
        return start_inflating(section, image, file, name, read_gnu_header(stored));
    *section = (struct section){.whole = stored};
    return true;
}

bool section_fill_range(struct section *section, uint64_t start, uint64_t end)
{
    size_t size = section->whole.size;
    if (!section->inflater || start >= size)
        return true;
    enum unpacked result =
        inflater_fill(section->inflater, (size_t)start, end < size ? (size_t)end : size);
    if (result == UNPACKED_DAMAGE)
        warn_damaged(section->image, section->file->mapping.path, section->name);
    return result != UNPACKED_NO_MEMORY;
}

bool section_fill_string(struct section *section, uint64_t start)
{
    enum { STEP = 256 };
    for (size_t size = section->whole.size; section->inflater && start < size; start += STEP) {
        if (!section_fill_range(section, start, start + STEP))
            return false;
        if (memchr(section->whole.bytes + start, 0, size - start < STEP ? size - start : STEP))
            break;
    }
    return true;
}

void section_close(struct section *section)
{
    inflater_free(section->inflater);
    *section = (struct section){0};
}
