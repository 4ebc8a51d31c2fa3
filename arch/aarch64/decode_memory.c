/* A64's loads and stores. */
#include "arch/aarch64/decode.h"

struct access {
    bool loads;
    bool big_endian;
    uint8_t size; /* of each register */
    uint8_t base;
    uint8_t index; /* added to the base */
};

static uint8_t data_register(uint32_t word, unsigned low)
{
    return bit_at(word, 26) ? a64_vector(word, low) : a64_register(word, low);
}

static void move(struct instruction *out, struct access access, uint8_t slot, int64_t offset)
{
    struct effect effect = {access.loads ? EFFECT_LOAD : EFFECT_STORE,
                            slot,
                            access.base,
                            access.index,
                            access.size,
                            offset};
    if (access.size == 16) { /* the low half of a q register is the d register */
        access.size = 8;
        move(out, access, access.big_endian ? NO_SLOT : slot, offset);
        move(out, access, access.big_endian ? slot : NO_SLOT, offset + 8);
        return;
    }
    if (access.size < 8) {
        effect.slot = NO_SLOT;
        if (access.loads)
            emit_clobber(out, slot);
    }
    emit(out, effect);
}

/* ldp, stp, ldpsw, stgp */
static bool decode_pair(struct instruction *out, uint32_t word, struct access access)
{
    enum { POST_INDEX = 1 };
    unsigned width = bit_field(word, 31, 30), mode = bit_field(word, 24, 23);
    bool is_vector = bit_at(word, 26), stores_tag = !is_vector && width == 1 && !access.loads;
    if (width == 3)
        return false;
    access.size = (uint8_t)(stores_tag ? 8 : 4 << (is_vector ? width : width / 2));
    int64_t step = sign_extend(word >> 15, 7) * (stores_tag ? 16 : access.size);
    int64_t offset = mode == POST_INDEX ? 0 : step;
    uint8_t base = access.base, first = data_register(word, 0);
    if (access.loads && first == base) {
        emit_add(out, SCRATCH_SLOT, base, 0);
        access.base = SCRATCH_SLOT;
    }
    move(out, access, first, offset);
    move(out, access, data_register(word, 10), offset + access.size);
    if (mode & 1)
        emit_add(out, base, base, step);
    return true;
}

/* [xn, xm] and its scaled and extended forms */
static bool decode_indexed(struct instruction *out, uint32_t word, struct access access, uint8_t rt)
{
    access.index = a64_register(word, 16);
    if (bit_field(word, 14, 12) == 6) { /* whole and unscaled */
        move(out, access, rt, 0);
        return true;
    }
    emit_operand(out, (struct memory_operand){
                          .stores = !access.loads,
                          .a = access.base,
                          .b = access.index,
                          .shift = bit_at(word, 12) ? (uint8_t)__builtin_ctz(access.size) : 0,
                          .index = bit_at(word, 13)   ? INDEX_WHOLE
                                   : bit_at(word, 15) ? INDEX_SIGNED_32
                                                      : INDEX_UNSIGNED_32,
                          .size = access.size});
    if (access.loads)
        emit_clobber(out, rt);
    return bit_at(word, 14);
}

/* ldadd, swp and the like; ldraa */
static bool decode_atomic_or_signed(struct instruction *out, uint32_t word)
{
    if (!bit_at(word, 10))
        emit_load(out, NO_SLOT, a64_register_or_sp(word, 5), 0, 1);
    emit_clobber(out, a64_register(word, 0));
    if (bit_at(word, 11))
        emit_clobber(out, a64_register_or_sp(word, 5));
    return !bit_at(word, 26) && (!bit_at(word, 10) || bit_field(word, 31, 30) == 3);
}

static bool decode_single(struct instruction *out, uint32_t word, struct access access)
{
    enum { POST_INDEX = 1, INDEXED };
    unsigned width = bit_field(word, 31, 30), mode = bit_field(word, 11, 10);
    bool is_scaled = bit_at(word, 24);
    uint8_t rt = data_register(word, 0);
    if (!is_scaled && bit_at(word, 21) && mode != INDEXED)
        return decode_atomic_or_signed(out, word);
    access.size = (uint8_t)(1 << width);
    if (bit_at(word, 23) && bit_at(word, 26)) { /* a q register */
        if (width != 0)
            return false;
        access.size = 16;
    } else if (bit_at(word, 23)) { /* ldrsb, ldrsh, ldrsw; prfm */
        if (width >= 2 && access.loads)
            return false;
        access.loads = true;
        rt = width == 3 ? NO_SLOT : rt;
    }
    if (is_scaled) {
        move(out, access, rt, (int64_t)bit_field(word, 21, 10) * access.size);
    } else if (bit_at(word, 21)) {
        return decode_indexed(out, word, access, rt);
    } else {
        int64_t step = sign_extend(word >> 12, 9);
        move(out, access, rt, mode == POST_INDEX ? 0 : step);
        if (mode & 1)
            emit_add(out, access.base, access.base, step);
    }
    return true;
}

static bool decode_literal(struct instruction *out, uint32_t word, uint64_t address)
{
    unsigned width = bit_field(word, 31, 30);
    address += (uint64_t)(4 * sign_extend(word >> 5, 19));
    if (width == 1)
        emit_load(out, data_register(word, 0), NO_SLOT, (int64_t)address, 8);
    else if (width != 3) /* which is prfm */
        emit_clobber(out, data_register(word, 0));
    return width != 3 || !bit_at(word, 26);
}

/* ldxr, stxr, ldar, stlr, their pairs, and cas */
static void decode_exclusive(struct instruction *out, uint32_t word)
{
    bool is_ordered = bit_at(word, 23), loads = bit_at(word, 22), is_pair = bit_at(word, 21);
    bool swaps = is_pair && (is_ordered || !bit_at(word, 31));
    if (swaps || (!loads && !is_ordered))
        emit_clobber(out, a64_register(word, 16));
    if (swaps && !is_ordered) /* casp */
        emit_clobber(out, a64_register(word | 1 << 16, 16));
    if (!swaps && loads)
        emit_clobber(out, a64_register(word, 0));
    if (!swaps && loads && is_pair)
        emit_clobber(out, a64_register(word, 10));
}

/* ld1 to ld4, and st1 to st4 */
static bool decode_structures(struct instruction *out, uint32_t word, struct access access)
{
    static const uint8_t counts[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    bool is_whole = !bit_at(word, 24), moves_base = bit_at(word, 23);
    unsigned count = is_whole ? counts[bit_field(word, 15, 12)]
                              : 1 + 2 * bit_field(word, 13, 13) + bit_field(word, 21, 21);
    uint8_t step = a64_register(word, 16);
    for (unsigned i = 0; access.loads && i < count; i++)
        emit_clobber(out, a64_vector(word + i, 0));
    if (moves_base && step != NO_SLOT)
        emit_operation(out, EFFECT_ADD, access.base, access.base, step, 0);
    else if (moves_base && is_whole)
        emit_add(out, access.base, access.base, count * (bit_at(word, 30) ? 16 : 8));
    else if (moves_base)
        emit_clobber(out, access.base);
    return !bit_at(word, 31) && count != 0 && (moves_base || step == 0);
}

/* Memory tags, whole copies, and the unscaled ordered accesses. */
static bool decode_extensions(struct instruction *out, uint32_t word, uint8_t base)
{
    unsigned mode = bit_field(word, 11, 10);
    if (bit_at(word, 21)) { /* stg, ldg */
        if (mode & 1)
            emit_add(out, base, base, 16 * sign_extend(word >> 12, 9));
        else if (mode == 0 && bit_at(word, 22))
            emit_clobber(out, a64_register(word, 0));
        return word >> 24 == 0xd9;
    }
    if (mode == 1) { /* cpyp, setp */
        emit_clobber(out, a64_register(word, 0));
        emit_clobber(out, a64_register(word, 5));
        if (bit_field(word, 23, 22) != 3)
            emit_clobber(out, a64_register(word, 16));
        return bit_field(word, 31, 30) == 0;
    }
    if (bit_field(word, 23, 22) != 0) /* ldapur, but not stlur */
        emit_clobber(out, a64_register(word, 0));
    return mode == 0 && !bit_at(word, 26);
}

bool a64_decode_memory(struct instruction *out, uint32_t word, uint64_t address, bool big_endian)
{
    struct access access = {bit_at(word, 22), big_endian, 0, a64_register_or_sp(word, 5), NO_SLOT};
    unsigned group = bit_field(word, 29, 28);
    if (group == 3)
        return decode_single(out, word, access);
    if (group == 2)
        return decode_pair(out, word, access);
    if (group == 1)
        return bit_at(word, 24) ? decode_extensions(out, word, access.base)
                                : decode_literal(out, word, address);
    emit_operand(out, (struct memory_operand){!access.loads, access.base, NO_SLOT, .size = 1});
    if (bit_at(word, 26))
        return decode_structures(out, word, access);
    decode_exclusive(out, word);
    return !bit_at(word, 24);
}
