/* The one reader of untrusted bytes. A failure is sticky, and every read after it gives 0. */
#ifndef UNWIND_CURSOR_H
#define UNWIND_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Borrowed bytes, and the address of the first. Empty when `size` is 0. */
struct span {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
};

struct cursor {
    const uint8_t *bytes;
    size_t offset; /* counts from `bytes`; stays where a failed read began */
    size_t end;
    bool big_endian;
    bool failed;
};

static inline struct cursor cursor_over(const uint8_t *bytes, size_t size, bool big_endian)
{
    return (struct cursor){.bytes = bytes, .end = size, .big_endian = big_endian};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->failed ? 0 : cursor->end - cursor->offset;
}

/* An unsigned integer of 1 to 8 bytes. */
static inline uint64_t bytes_to_uint(const uint8_t *bytes, size_t size, bool big_endian)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[big_endian ? i : size - 1 - i];
    return value;
}

static inline void uint_to_bytes(uint8_t *bytes, size_t size, bool big_endian, uint64_t value)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        bytes[big_endian ? size - 1 - i : i] = (uint8_t)value;
}

static inline uint64_t low_bytes(uint64_t value, size_t size)
{
    return size < 8 ? value & ((UINT64_C(1) << 8 * size) - 1) : value;
}

/* The low `bits` (1 to 64) of `value`, read as two's complement. */
static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return (int64_t)(((value & (sign | (sign - 1))) ^ sign) - sign);
}

static inline bool cursor_skip(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor))
        cursor->failed = true;
    else
        cursor->offset += (size_t)size;
    return !cursor->failed;
}

static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
    if (!cursor_skip(cursor, size))
        return 0;
    return bytes_to_uint(cursor->bytes + cursor->offset - size, size, cursor->big_endian);
}

static inline int64_t cursor_int(struct cursor *cursor, size_t size)
{
    return sign_extend(cursor_uint(cursor, size), (unsigned)size * 8);
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_uint(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_uint(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_uint(cursor, 4);
}

/* Bits past the 64th are dropped. */
uint64_t cursor_uleb(struct cursor *cursor);
int64_t cursor_sleb(struct cursor *cursor);

/* A string inside the cursor's bytes; "" and a failure if it has no terminator. */
const char *cursor_string(struct cursor *cursor);

bool cursor_seek(struct cursor *cursor, uint64_t offset);

/* Steps over `size` bytes and returns a cursor that cannot see past them. Offsets carry over. */
struct cursor cursor_take(struct cursor *cursor, uint64_t size);

#endif
