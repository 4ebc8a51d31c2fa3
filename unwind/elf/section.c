#include "unwind/elf/section.h"

#include "unwind/elf/private.h"
#include "unwind/elf/unpack.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    NAME_SIZE = 32,
    PACKED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD */
    /* Large debug sections shrink to between a third and a twentieth. */
    RATIO_LIMIT = 64,
    ANY_RATIO_MIB = 64,
    SIZE_LIMIT_MIB = 2047,
    FILL_STEP = 16 << 10, /* the window is copied on each call, so tiny steps are slow */
};

struct inflater {
    struct unpacker *unpacker; /* NULL once it has finished */
    struct span input;         /* what is left */
    struct image *image;
    const char *path;
    char name[NAME_SIZE];
    uint8_t output[];
};

struct packed {
    uint32_t method;
    uint64_t size;
    struct cursor payload;
};

/* The GNU form that came before SHF_COMPRESSED renames ".debug_x" to ".zdebug_x". */
static const Elf64_Shdr *find_renamed(const struct elf_file *file, const char *name)
{
    char renamed[NAME_SIZE];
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

static bool start_inflating(struct section *section, struct image *image, const char *path,
                            const char *name, struct packed packed)
{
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
    struct inflater *inflater = calloc(1, sizeof *inflater + (size_t)packed.size + 1);
    const struct codec *codec = packed.method == PACKED_BY_ZSTD ? &zstd_codec : &zlib_codec;
    if (!inflater || !(inflater->unpacker = unpacker_new(codec))) {
        free(inflater);
        return false;
    }
    inflater->input = (struct span){packed.payload.bytes + packed.payload.offset, packed_size, 0};
    inflater->image = image;
    inflater->path = path;
    snprintf(inflater->name, sizeof inflater->name, "%s", name);
    *section = (struct section){{inflater->output, (size_t)packed.size, 0}, 0, inflater};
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
    const char *path = file->mapping.path;
    struct span stored = elf_file_section_bytes(file, header);
    if (stored.size < header->sh_size)
        warn_damaged(image, path, name);
    if (header->sh_flags & SHF_COMPRESSED)
        return start_inflating(section, image, path, name, read_gabi_header(file, stored));
    if (!plain)
        return start_inflating(section, image, path, name, read_gnu_header(stored));
    *section = (struct section){.whole = stored, .filled = stored.size};
    return true;
}

static enum unpacked advance(struct section *section, size_t goal)
{
    struct inflater *inflater = section->inflater;
    struct unpacking flow = {inflater->input.bytes, inflater->input.size,
                             inflater->output + section->filled, goal - section->filled};
    enum unpacked result = unpacker_run(inflater->unpacker, &flow);
    bool is_stuck = flow.in_left == inflater->input.size && flow.out_left == goal - section->filled;
    inflater->input = (struct span){flow.in, flow.in_left, 0};
    section->filled = goal - flow.out_left;
    return result == UNPACKED_SOME && is_stuck ? UNPACKED_DAMAGE : result;
}

static void stop_inflating(struct inflater *inflater)
{
    unpacker_free(inflater->unpacker);
    inflater->unpacker = NULL;
}

bool section_fill(struct section *section, uint64_t end)
{
    struct inflater *inflater = section->inflater;
    size_t size = section->whole.size;
    if (end <= section->filled)
        return true;
    size_t goal = end < size && size - end > FILL_STEP ? (size_t)end + FILL_STEP : size;
    while (section->filled < goal) {
        enum unpacked progress = advance(section, goal);
        if (progress == UNPACKED_NO_MEMORY)
            return false;
        if (progress == UNPACKED_DAMAGE) {
            warn_damaged(inflater->image, inflater->path, inflater->name);
            section->filled = size;
        }
        if (section->filled == size)
            stop_inflating(inflater);
    }
    return true;
}

void section_close(struct section *section)
{
    if (section->inflater)
        stop_inflating(section->inflater);
    free(section->inflater);
    *section = (struct section){0};
}
