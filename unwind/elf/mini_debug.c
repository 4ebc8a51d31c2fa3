#include "unwind/elf/mini_debug.h"

#include "unwind/buffer.h"
#include "unwind/elf/private.h"
#include "unwind/elf/unpack.h"

#include <limits.h>
#include <stdio.h>

enum { STEP = 64 << 10, SIZE_LIMIT = 128 << 20 };

static enum unpacked unpack(struct span packed, struct buffer *file)
{
    struct unpacker *unpacker = unpacker_new(&xz_codec);
    enum unpacked result = unpacker ? UNPACKED_SOME : UNPACKED_NO_MEMORY;
    struct unpacking flow = {packed.bytes, packed.size, NULL, 0};
    while (result == UNPACKED_SOME && flow.out_left == 0) {
        if (file->size > SIZE_LIMIT || !buffer_reserve(file, STEP)) {
            result = file->size > SIZE_LIMIT ? UNPACKED_DAMAGE : UNPACKED_NO_MEMORY;
            break;
        }
        flow.out = (uint8_t *)file->data + file->size;
        flow.out_left = STEP;
        result = unpacker_run(unpacker, &flow);
        file->size += STEP - flow.out_left;
    }
    if (result == UNPACKED_SOME && !unpacker_ends_xz(unpacker))
        result = UNPACKED_DAMAGE;
    unpacker_free(unpacker);
    return result;
}

bool mini_debug_open(struct image *image, struct elf_file *file)
{
    const struct elf_file *own = &image->file;
    struct span packed = elf_file_section_bytes(own, elf_file_section(own, ".gnu_debugdata"));
    if (!packed.size)
        return true;
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s: .gnu_debugdata", own->mapping.path);
    struct buffer unpacked = {0};
    enum unpacked result = unpack(packed, &unpacked);
    if (result != UNPACKED_SOME) {
        buffer_free(&unpacked);
        if (result == UNPACKED_DAMAGE)
            image_warn(image, "%s is damaged or too large; rebuild or reinstall the file", name);
        return result == UNPACKED_DAMAGE;
    }
    struct image_error error;
    if (elf_file_adopt(file, name, unpacked.data, unpacked.size, &error))
        return true;
    if (error.kind != IMAGE_NO_MEMORY)
        image_warn(image, "%s; rebuild or reinstall the file", error.message);
    return error.kind != IMAGE_NO_MEMORY;
}
