#include "unwind/elf/mini_debug.h"

#include "unwind/elf/private.h"

#include <limits.h>
#include <lzma.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_CAPACITY = 64 << 10,
    SIZE_LIMIT = 128 << 20,
    DICTIONARY_LIMIT = 128 << 20, /* xz -9 needs 65 MiB */
};

/* `*bytes` is the caller's to free whatever happens, and has room for one byte more. */
static lzma_ret unpack(struct span packed, uint8_t **bytes, size_t *size)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, DICTIONARY_LIMIT, 0);
    stream.next_in = packed.bytes;
    stream.avail_in = packed.size;
    *size = 0;
    for (size_t capacity = FIRST_CAPACITY; status == LZMA_OK && capacity <= SIZE_LIMIT;
         capacity *= 2) {
        uint8_t *grown = realloc(*bytes, capacity + 1);
        if (!grown) {
            status = LZMA_MEM_ERROR;
            break;
        }
        *bytes = grown;
        stream.next_out = grown + *size;
        stream.avail_out = capacity - *size;
        while (status == LZMA_OK && stream.avail_out)
            status = lzma_code(&stream, LZMA_FINISH);
        *size = capacity - stream.avail_out;
    }
    lzma_end(&stream);
    return status;
}

bool mini_debug_open(struct image *image, struct elf_file *file)
{
    const struct elf_file *own = &image->file;
    struct span packed = elf_file_section_bytes(own, elf_file_section(own, ".gnu_debugdata"));
    if (!packed.size)
        return true;
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s: .gnu_debugdata", own->mapping.path);
    uint8_t *bytes = NULL;
    size_t size;
    lzma_ret status = unpack(packed, &bytes, &size);
    if (status != LZMA_STREAM_END) {
        free(bytes);
        if (status != LZMA_MEM_ERROR)
            image_warn(image, "%s is damaged or too large; rebuild or reinstall the file", name);
        return status != LZMA_MEM_ERROR;
    }
    struct image_error error;
    if (elf_file_adopt(file, name, bytes, size, &error))
        return true;
    if (error.kind != IMAGE_NO_MEMORY)
        image_warn(image, "%s; rebuild or reinstall the file", error.message);
    return error.kind != IMAGE_NO_MEMORY;
}
