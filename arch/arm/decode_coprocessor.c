/* Coprocessor, floating-point and vector instructions, which ARM and Thumb encode alike. */
#include "arch/arm/decode.h"

static uint8_t slot_of_double(unsigned number)
{
    return number >= 8 && number < 16 ? (uint8_t)(ARM_D8 + number - 8) : NO_SLOT;
}

/* The double register that a field of four bits and one more names, or that holds the single. */
static unsigned double_at(uint32_t word, unsigned low, unsigned extra_bit, bool is_double)
{
    return arm_register_at(word, low) + (is_double && bit_at(word, extra_bit) ? 16u : 0u);
}

static void clobber_doubles(struct arm_decoding *decoding, unsigned first, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        emit_clobber(decoding->out, slot_of_double(first + i));
}

static bool is_floating_point(uint32_t word)
{
    return bit_field(word, 11, 8) >= 9 && bit_field(word, 11, 8) <= 11;
}

static bool is_double_precision(uint32_t word)
{
    return bit_field(word, 11, 8) == 11;
}

/* vldr, vstr, vldm and vstm, at `offset` from `base`. */
static void transfer_floats(struct arm_decoding *decoding, uint32_t word, uint8_t base,
                            int64_t offset, bool is_list)
{
    bool loads = bit_at(word, 20), is_double = is_double_precision(word);
    unsigned first = double_at(word, 12, 22, is_double);
    unsigned words = is_list ? bit_field(word, 7, 0) : 1u + is_double;
    if (!arm_require(decoding, words <= 33))
        return;
    if (!is_double && loads)
        clobber_doubles(decoding, first, (bit_at(word, 22) + words + 1) / 2);
    for (unsigned i = 0; !is_double && i < words; i++)
        (loads ? emit_load : emit_store)(decoding->out, NO_SLOT, base, offset + 4 * i, 4);
    for (unsigned i = 0; is_double && i < words / 2; i++)
        (loads ? emit_load : emit_store)(decoding->out, slot_of_double(first + i), base,
                                         offset + 8 * i, 8);
}

/* ldc and stc */
static void decode_transfer(struct arm_decoding *decoding, uint32_t word)
{
    struct arm_addressing addressing = arm_addressing_of(word);
    uint8_t base = addressing.base;
    if (!arm_require(decoding, addressing.write_back ? base != ARM_PC
                                                     : addressing.before || addressing.upward))
        return;
    int64_t step = (int64_t)bit_field(word, 7, 0) * (addressing.upward ? 4 : -4);
    int64_t offset = addressing.before ? step : 0;
    if (bit_field(word, 11, 9) == 5 && bit_field(word, 31, 28) != 15)
        transfer_floats(decoding, word, base == ARM_PC ? NO_SLOT : base,
                        base == ARM_PC ? offset + decoding->literal_base : offset,
                        addressing.write_back || !addressing.before);
    if (addressing.write_back && bit_field(word, 11, 9) == 7) /* Helium scales its own way */
        arm_clobber(decoding, base);
    else if (addressing.write_back)
        emit_add(decoding->out, base, base, step);
}

static void decode_float_operation(struct arm_decoding *decoding, uint32_t word)
{
    bool is_double = is_double_precision(word);
    if ((word & 0x00b00040) == 0x00b00040) {
        unsigned operation = bit_field(word, 19, 16);
        if (operation == 4 || operation == 5) /* vcmp */
            return;
        if (operation == 7 && bit_at(word, 7)) /* vcvt between single and double */
            is_double = !is_double;
        if (operation == 12 || operation == 13) /* vcvt to an integer */
            is_double = false;
    }
    clobber_doubles(decoding, double_at(word, 12, 22, is_double), 1);
}

/* ARMv8 put vector operations, such as vcmla and vsdot, where ldc2 and cdp2 were. */
static bool is_late_vector_operation(uint32_t word)
{
    unsigned coprocessor = bit_field(word, 11, 8);
    return bit_field(word, 31, 28) == 15 &&
           (coprocessor == 8 || coprocessor == 12 || coprocessor == 13 ||
            (coprocessor >= 14 && bit_at(word, 25)));
}

void arm_decode_coprocessor(struct arm_decoding *decoding, uint32_t word)
{
    bool reads = bit_at(word, 20), is_float = is_floating_point(word);
    uint8_t rt = arm_register_at(word, 12);
    if (is_late_vector_operation(word)) {
        arm_decode_vector_operation(decoding, word);
    } else if ((word & 0x0fe00000) == 0x0c400000) { /* mcrr, mrrc; vmov with two registers */
        if (reads) {
            arm_clobber(decoding, rt);
            arm_clobber(decoding, arm_register_at(word, 16));
        } else if (is_float) {
            clobber_doubles(decoding, double_at(word, 0, 5, is_double_precision(word)), 1);
        }
    } else if (!bit_at(word, 25)) {
        decode_transfer(decoding, word);
    } else if (!bit_at(word, 4)) { /* cdp */
        if (is_float)
            decode_float_operation(decoding, word);
    } else if (reads) { /* mrc, vmov, vmrs; 15 stands for the flags */
        decoding->out->detail.sets_flags = rt == ARM_PC;
        if (rt != ARM_PC)
            arm_clobber(decoding, rt);
    } else if (is_double_precision(word)) { /* vmov to a lane, vdup */
        clobber_doubles(decoding, double_at(word, 16, 7, true),
                        bit_at(word, 23) && bit_at(word, 21) ? 2 : 1);
    } else if (is_float && bit_field(word, 23, 21) == 0) { /* vmov to a single */
        clobber_doubles(decoding, double_at(word, 16, 7, false), 1);
    }
}

/* Whether the result is a quad depends on the operation, so one is assumed where it could be. */
void arm_decode_vector_operation(struct arm_decoding *decoding, uint32_t word)
{
    unsigned first = double_at(word, 12, 22, true);
    clobber_doubles(decoding, first, first % 2 ? 1 : 2);
}

/* vld1 to vld4, and vst1 to vst4 */
void arm_decode_vector_transfer(struct arm_decoding *decoding, uint32_t word)
{
    static const uint8_t doubles_by_type[16] = {4, 4, 4, 4, 3, 3, 3, 1, 2, 2, 2};
    uint8_t rn = arm_register_at(word, 16), rm = arm_register_at(word, 0);
    bool is_whole = !bit_at(word, 23);
    unsigned doubles =
        is_whole ? doubles_by_type[bit_field(word, 11, 8)] : bit_field(word, 9, 8) + 1;
    if (!arm_require(decoding, doubles != 0 && rn != ARM_PC))
        return;
    if (bit_at(word, 21))
        clobber_doubles(decoding, double_at(word, 12, 22, true), doubles);
    if (rm == ARM_SP && is_whole) /* [rn]! */
        emit_add(decoding->out, rn, rn, 8 * doubles);
    else if (rm != ARM_PC)
        arm_clobber(decoding, rn);
}
