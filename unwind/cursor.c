#include "unwind/cursor.h"

#include <string.h>

/* Gives the number of value bits read in `bits`, at most 64. */
static uint64_t read_leb(struct cursor *cursor, unsigned *bits)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = cursor_u8(cursor);
        if (shift < 64) {
            value |= (uint64_t)(byte & 0x7f) << shift;
            shift += 7;
        }
    } while (byte & 0x80);
    *bits = shift < 64 ? shift : 64;
    return cursor->failed ? 0 : value;
}

uint64_t cursor_uleb(struct cursor *cursor)
{
    unsigned bits;
    return read_leb(cursor, &bits);
}

int64_t cursor_sleb(struct cursor *cursor)
{
    unsigned bits;
    uint64_t value = read_leb(cursor, &bits);
    return sign_extend(value, bits);
}

const char *cursor_string(struct cursor *cursor)
{
    size_t left = cursor_left(cursor);
    const char *text = left ? (const char *)cursor->bytes + cursor->offset : "";
    return cursor_skip(cursor, strnlen(text, left) + 1) ? text : "";
}

bool cursor_seek(struct cursor *cursor, uint64_t offset)
{
    if (offset > cursor->end)
        cursor->failed = true;
    if (!cursor->failed)
        cursor->offset = (size_t)offset;
    return !cursor->failed;
}

struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
    struct cursor part = *cursor;
    part.failed = !cursor_skip(cursor, size);
    part.end = cursor->offset;
    return part;
}
