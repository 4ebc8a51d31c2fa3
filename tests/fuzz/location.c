/* The evaluator of locations.
 *
 * Input: a byte with bits for the word size and the byte order; the expression. */
#include "tests/fuzz/support/fuzz.h"
#include "unwind/tables/dwarf/expression.h"

/* Every seventh subject is not to be had. */
static bool read_register(void *context, uint64_t column, uint64_t *value)
{
    *value = column * UINT64_C(0x9e3779b97f4a7c15);
    *(bool *)context |= column % 7 == 6;
    return column % 7 != 6;
}

static bool read_memory(void *context, uint64_t address, size_t size, uint64_t *value)
{
    require(size >= 1 && size <= sizeof *value);
    return read_register(context, address, value);
}

static bool ask(void *context, enum need need, uint64_t subject, struct operand *answer)
{
    uint8_t kind = (uint8_t)(subject % 3 + OPERAND_SIGNED);
    if (need == NEED_TYPE)
        answer->type = (struct operand_type){
            kind, (uint8_t)(kind == OPERAND_FLOAT ? 4 << subject % 2 : 1 << subject % 4)};
    return read_register(context, subject, &answer->bits);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size, false);
    uint8_t form = cursor_u8(&input);
    struct span code = take_copy(&input, size, 0);
    bool was_refused = false, has_gap = false;
    const struct expression_host host = {.context = &was_refused,
                                         .read_register = read_register,
                                         .read_memory = read_memory,
                                         .word_size = form & 1 ? 4 : 8,
                                         .big_endian = form & 2,
                                         .ask = ask,
                                         .offset_size = 4};
    struct object_piece pieces[OBJECT_PIECE_LIMIT];
    size_t count = expression_locate(&host, code.bytes, code.size, NULL, pieces);
    require(count <= OBJECT_PIECE_LIMIT);
    for (const struct object_piece *piece = pieces; piece < pieces + count; piece++) {
        has_gap |= piece->kind == PIECE_FAILED;
        require(piece->bit_count != WHOLE_OBJECT || count == 1);
        if (piece->kind == PIECE_BYTES)
            touch(piece->bytes, (size_t)piece->size);
        if (piece->kind == PIECE_NUMBER)
            require(piece->size <= 8 && piece->number == low_bytes(piece->number, piece->size));
    }
    require(count == 0 || has_gap || !was_refused);
    free_copy(code);
    return 0;
}
