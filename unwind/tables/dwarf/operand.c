#include "unwind/tables/dwarf/operand.h"

#include "unwind/cursor.h"

#include <dwarf.h>
#include <math.h>
#include <string.h>

double float_of_bits(uint64_t bits, unsigned size)
{
    uint32_t low = (uint32_t)bits;
    float narrow;
    double wide;
    memcpy(&narrow, &low, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return size == sizeof narrow ? narrow : wide;
}

uint64_t bits_of_float(double value, unsigned size)
{
    float narrow = (float)value;
    uint32_t low;
    uint64_t bits;
    memcpy(&low, &narrow, sizeof low);
    memcpy(&bits, &value, sizeof bits);
    return size == sizeof narrow ? low : bits;
}

static int64_t as_signed(struct operand operand)
{
    return sign_extend(operand.bits, operand.type.size * 8U);
}

static double as_float(struct operand operand)
{
    return float_of_bits(operand.bits, operand.type.size);
}

bool operand_unary(uint8_t opcode, struct operand *operand)
{
    uint64_t sign = UINT64_C(1) << (operand->type.size * 8U - 1), bits = operand->bits;
    bool is_float = operand->type.kind == OPERAND_FLOAT;
    if (opcode == DW_OP_not)
        bits = ~bits;
    else if (opcode == DW_OP_neg || (bits & sign && operand->type.kind != OPERAND_UNSIGNED))
        bits = is_float ? bits ^ sign : -bits;
    operand->bits = low_bytes(bits, operand->type.size);
    return !is_float || opcode != DW_OP_not;
}

static uint64_t shift_right(uint64_t value, uint64_t count)
{
    return count < 64 ? value >> count : 0;
}

/* The generic type divides with a sign, and takes a remainder without. */
static bool divide(uint8_t opcode, struct operand left, struct operand right, uint64_t *bits)
{
    bool wants_rest = opcode == DW_OP_mod;
    if (right.bits == 0)
        return false;
    if (left.type.kind == OPERAND_UNSIGNED || (wants_rest && left.type.kind == OPERAND_GENERIC))
        *bits = wants_rest ? left.bits % right.bits : left.bits / right.bits;
    else if (as_signed(right) == -1)
        *bits = wants_rest ? 0 : -left.bits;
    else
        *bits = (uint64_t)(wants_rest ? as_signed(left) % as_signed(right)
                                      : as_signed(left) / as_signed(right));
    return true;
}

static bool compute_integer(uint8_t opcode, struct operand left, struct operand right,
                            uint64_t *bits)
{
    switch (opcode) {
    case DW_OP_and:
        *bits = left.bits & right.bits;
        return true;
    case DW_OP_or:
        *bits = left.bits | right.bits;
        return true;
    case DW_OP_xor:
        *bits = left.bits ^ right.bits;
        return true;
    case DW_OP_plus:
        *bits = left.bits + right.bits;
        return true;
    case DW_OP_minus:
        *bits = left.bits - right.bits;
        return true;
    case DW_OP_mul:
        *bits = left.bits * right.bits;
        return true;
    case DW_OP_shl:
        *bits = right.bits < 64 ? left.bits << right.bits : 0;
        return true;
    case DW_OP_shr:
        *bits = shift_right(left.bits, right.bits);
        return true;
    case DW_OP_shra:
        *bits = as_signed(left) < 0 ? ~shift_right(~(uint64_t)as_signed(left), right.bits)
                                    : shift_right(left.bits, right.bits);
        return true;
    default:
        return (opcode == DW_OP_div || opcode == DW_OP_mod) && divide(opcode, left, right, bits);
    }
}

/* A double is wide enough that rounding it to a float gives what floats would. */
static bool compute_float(uint8_t opcode, struct operand left, struct operand right, uint64_t *bits)
{
    double a = as_float(left), b = as_float(right);
    if (opcode == DW_OP_plus || opcode == DW_OP_minus)
        a = opcode == DW_OP_plus ? a + b : a - b;
    else if (opcode == DW_OP_mul)
        a *= b;
    else if (opcode == DW_OP_div && b != 0)
        a /= b;
    else
        return false;
    *bits = bits_of_float(a, left.type.size);
    return true;
}

static bool is_less(struct operand left, struct operand right)
{
    if (left.type.kind == OPERAND_FLOAT)
        return as_float(left) < as_float(right);
    return left.type.kind == OPERAND_UNSIGNED ? left.bits < right.bits
                                              : as_signed(left) < as_signed(right);
}

static bool compare(uint8_t opcode, struct operand left, struct operand right)
{
    bool is_equal = left.type.kind == OPERAND_FLOAT ? as_float(left) == as_float(right)
                                                    : left.bits == right.bits;
    if (opcode == DW_OP_eq || opcode == DW_OP_ne)
        return is_equal == (opcode == DW_OP_eq);
    if (is_equal)
        return opcode == DW_OP_le || opcode == DW_OP_ge;
    return opcode == DW_OP_lt || opcode == DW_OP_le ? is_less(left, right) : is_less(right, left);
}

bool operand_binary(uint8_t opcode, struct operand left, struct operand right,
                    struct operand_type generic, struct operand *result)
{
    *result = (struct operand){.type = left.type};
    if (left.type.kind != right.type.kind || left.type.size != right.type.size)
        return false;
    /* gcc has been seen to give such a count, and no processor agrees on what it means. */
    if (opcode >= DW_OP_shl && opcode <= DW_OP_shra && as_signed(right) < 0)
        return false;
    if (opcode >= DW_OP_eq && opcode <= DW_OP_ne) {
        *result = (struct operand){compare(opcode, left, right), generic};
        return true;
    }
    bool is_defined = (left.type.kind == OPERAND_FLOAT ? compute_float : compute_integer)(
        opcode, left, right, &result->bits);
    result->bits = low_bytes(result->bits, left.type.size);
    return is_defined;
}

/* Through a double, a long integer would be rounded twice. */
static uint64_t float_of_integer(struct operand from, unsigned size)
{
    bool has_sign = from.type.kind != OPERAND_UNSIGNED;
    if (size == sizeof(float))
        return bits_of_float(has_sign ? (float)as_signed(from) : (float)from.bits, size);
    return bits_of_float(has_sign ? (double)as_signed(from) : (double)from.bits, size);
}

bool operand_convert(struct operand *operand, struct operand_type type)
{
    struct operand from = *operand;
    uint64_t bits = from.type.kind == OPERAND_UNSIGNED ? from.bits : (uint64_t)as_signed(from);
    operand->type = type;
    if (from.type.kind == OPERAND_FLOAT && type.kind != OPERAND_FLOAT) {
        bool has_sign = type.kind != OPERAND_UNSIGNED;
        double whole = trunc(as_float(from)), limit = ldexp(1, type.size * 8 - has_sign);
        /* Processors differ in what they make of the rest. */
        if (!(whole < limit && whole >= (has_sign ? -limit : 0)))
            return false;
        bits = has_sign ? (uint64_t)(int64_t)whole : (uint64_t)whole;
    } else if (type.kind == OPERAND_FLOAT) {
        bits = from.type.kind == OPERAND_FLOAT ? bits_of_float(as_float(from), type.size)
                                               : float_of_integer(from, type.size);
    }
    operand->bits = low_bytes(bits, type.size);
    return true;
}
