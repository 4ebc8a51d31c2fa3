/* Gathers a scalar from the pieces of a location. */
#include "unwind/debuginfo/location.h"

/* Some of a piece's bits, in bytes that are ordered like the target's memory. */
struct window {
    uint8_t bytes[NUMBER_BITS / 8 + 1];
    unsigned first; /* the bit in those at which they begin */
};

/* What is wanted of one piece. */
struct span_of_bits {
    const struct object_piece *piece;
    uint64_t piece_bits, offset;
    unsigned count;
    bool is_float;
};

/* A piece of a register or a number is some of its low bits, wherever those lie in memory. */
static bool cut_number(const struct arch *arch, const struct register_value *value, uint64_t lowest,
                       const struct span_of_bits *wanted, struct window *window)
{
    uint64_t from_low =
        arch->big_endian ? wanted->piece_bits - wanted->offset - wanted->count : wanted->offset;
    if (wanted->offset + wanted->count > wanted->piece_bits ||
        wanted->piece_bits > 8 * value->size || lowest + wanted->piece_bits > 8 * value->size)
        return false;
    for (size_t i = 0; i < value->size; i++)
        window->bytes[arch->big_endian ? value->size - 1 - i : i] = value->bytes[i];
    window->first =
        (unsigned)(arch->big_endian ? 8 * value->size - lowest - from_low - wanted->count
                                    : lowest + from_low);
    return true;
}

static bool cut_register(const struct location *location, const struct span_of_bits *wanted,
                         struct window *window, struct lack *lack)
{
    struct register_value value;
    uint64_t lowest = wanted->piece->bit_offset;
    if (!site_read_register(&location->site, wanted->piece->number, &location->recipe, &value,
                            lack))
        return false;
    const struct arch *arch = location->site.scene->attempt->arch;
    enum float_form form = value.bank ? value.bank->float_form : FLOAT_LOW;
    if (value.bank && value.bank->may_be_swapped && wanted->piece_bits > 64 && !arch->big_endian &&
        !location->recipe.is_of_llvm)
        return lack_set(lack, LACK_OPTIMISED);
    if (form == FLOAT_HIGH && wanted->piece_bits < 8 * value.size && lowest == 0)
        lowest = 8 * value.size - wanted->piece_bits;
    if (form == FLOAT_AS_DOUBLE && wanted->piece_bits <= 64 && value.size >= 8) {
        uint64_t bits = bytes_to_uint(value.bytes + value.size - 8, 8, false);
        if (wanted->is_float && wanted->piece_bits == 32)
            bits = bits_of_float(float_of_bits(bits, sizeof(double)), sizeof(float));
        uint_to_bytes(value.bytes, value.size = 8, false, bits);
    }
    return cut_number(arch, &value, lowest, wanted, window) || lack_set(lack, LACK_REGISTER);
}

static bool open_window(const struct location *location, const struct span_of_bits *wanted,
                        struct window *window, struct lack *lack)
{
    const struct object_piece *piece = wanted->piece;
    uint64_t first = piece->bit_offset + wanted->offset;
    size_t size = (first % 8 + wanted->count + 7) / 8;
    struct register_value number = {.size = (size_t)piece->size};
    window->first = first % 8;
    switch (piece->kind) {
    case PIECE_MEMORY:
        return site_read(&location->site, piece->number + first / 8, window->bytes, size, lack);
    case PIECE_REGISTER:
        return cut_register(location, wanted, window, lack);
    case PIECE_NUMBER:
        uint_to_bytes(number.bytes, number.size, false, piece->number);
        return cut_number(location->site.scene->attempt->arch, &number, piece->bit_offset, wanted,
                          window) ||
               lack_set(lack, LACK_OPTIMISED);
    case PIECE_BYTES:
        if (first / 8 + size > piece->size)
            break;
        memcpy(window->bytes, piece->bytes + first / 8, size);
        return true;
    case PIECE_FAILED:
        *lack = location->lack;
        return false;
    default:
        break;
    }
    return lack_set(lack, LACK_OPTIMISED);
}

const struct object_piece *location_piece_at(const struct location *location, uint64_t *bit_offset)
{
    for (size_t i = 0; i < location->count; i++) {
        if (*bit_offset < location->pieces[i].bit_count)
            return &location->pieces[i];
        *bit_offset -= location->pieces[i].bit_count;
    }
    return NULL;
}

bool location_read(const struct location *location, uint64_t bit_offset, unsigned bit_count,
                   bool is_float, struct number *number, struct lack *lack)
{
    bool big_endian = location->site.scene->attempt->arch->big_endian;
    *number = (struct number){0};
    if (bit_count > NUMBER_BITS)
        return lack_set(lack, LACK_INVALID);
    for (unsigned done = 0; done < bit_count;) {
        struct span_of_bits wanted = {.offset = bit_offset + done, .count = bit_count - done};
        struct window window;
        if (!(wanted.piece = location_piece_at(location, &wanted.offset)))
            return lack_set(lack, LACK_OPTIMISED);
        uint64_t length = wanted.piece->bit_count;
        wanted.piece_bits = length == WHOLE_OBJECT ? 8 * location->size : length;
        if (wanted.count > length - wanted.offset)
            wanted.count = (unsigned)(length - wanted.offset);
        wanted.is_float = is_float && wanted.count == bit_count;
        if (!open_window(location, &wanted, &window, lack))
            return false;
        for (unsigned i = window.first; i < window.first + wanted.count; i++, done++) {
            uint64_t bit = window.bytes[i / 8] >> (big_endian ? 7 - i % 8 : i % 8) & 1;
            unsigned place = big_endian ? bit_count - 1 - done : done;
            *(place < 64 ? &number->low : &number->high) |= bit << place % 64;
        }
    }
    return true;
}
