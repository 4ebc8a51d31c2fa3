#include "server/values/line.h"

#include "server/base/utf8.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void line_add(struct line *line, const char *format, ...)
{
    size_t room = sizeof line->text - line->length;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(line->text + line->length, room, format, arguments);
    va_end(arguments);
    line_cut(line, line->length + (length < 0              ? 0
                                   : (size_t)length < room ? (size_t)length
                                                           : room - 1));
}

void line_put(struct line *line, const char *text)
{
    size_t length = strnlen(text, sizeof line->text - line->length - 1);
    memcpy(line->text + line->length, text, length);
    line_cut(line, line->length + length);
}

void line_cut(struct line *line, size_t length)
{
    line->length = length;
    line->text[length] = '\0';
}

static bool bit_of(struct number number, unsigned bit)
{
    return (bit < 64 ? number.low : number.high) >> bit % 64 & 1;
}

static struct number extend(struct number number, unsigned bits, bool is_signed)
{
    if (is_signed && bits > 0 && bit_of(number, bits - 1)) {
        number.low = (uint64_t)sign_extend(number.low, bits < 64 ? bits : 64);
        number.high = bits > 64 ? (uint64_t)sign_extend(number.high, bits - 64) : UINT64_MAX;
    }
    return number;
}

/* Gives the remainder. */
static unsigned divide_by_ten(struct number *number)
{
    uint64_t middle = number->high % 10 << 32 | number->low >> 32;
    uint64_t low = middle % 10 << 32 | (uint32_t)number->low;
    *number = (struct number){middle / 10 << 32 | low / 10, number->high / 10};
    return (unsigned)(low % 10);
}

void line_add_integer(struct line *line, struct number number, unsigned bits, bool is_signed)
{
    char digits[48] = "", *first = digits + sizeof digits - 1;
    bool is_negative = is_signed && bit_of(number, bits - 1);
    number = extend(number, bits, is_signed);
    if (is_negative)
        number = (struct number){-number.low, ~number.high + (number.low == 0)};
    do
        *--first = (char)('0' + divide_by_ten(&number));
    while (number.low || number.high);
    if (is_negative)
        *--first = '-';
    line_put(line, first);
}

/* A sign, an exponent with all bits set for what is not finite, and a fraction. */
static long double assemble(bool is_negative, unsigned exponent, unsigned exponent_bits,
                            long double fraction)
{
    int bias = (1 << (exponent_bits - 1)) - 1;
    long double size = exponent == (1U << exponent_bits) - 1 ? (fraction == 0 ? INFINITY : NAN)
                       : exponent == 0                       ? ldexpl(fraction, 1 - bias)
                                       : ldexpl(1 + fraction, (int)exponent - bias);
    return is_negative ? -size : size;
}

static long double value_of_quad(struct number number)
{
    long double fraction = ldexpl(low_bytes(number.high, 6), -48) + ldexpl(number.low, -112);
    return assemble(number.high >> 63, number.high >> 48 & 0x7fff, 15, fraction);
}

/* A file does not tell whether its long double is still such a pair, but few others pass for one.
 */
static long double value_of_pair(struct number number, bool big_endian)
{
    double large = float_of_bits(big_endian ? number.high : number.low, sizeof large);
    double small = float_of_bits(big_endian ? number.low : number.high, sizeof small);
    return !isfinite(large) || large + small == large ? (long double)large + small
                                                      : value_of_quad(number);
}

static bool value_of_float(const struct arch *arch, const struct type *type, struct number number,
                           long double *value)
{
    bool is_quad = strstr(type->tag, "loat128") || strstr(type->tag, "ieee128") ||
                   strcmp(type->tag, "f128") == 0 || arch->values->long_double == LONG_DOUBLE_QUAD;
    if (type->size == sizeof(float) || type->size == sizeof(double))
        *value = float_of_bits(number.low, (unsigned)type->size);
    else if (type->size == 2 && !strstr(type->tag, "bf"))
        *value =
            assemble(number.low >> 15, number.low >> 10 & 0x1f, 5, ldexpl(number.low & 0x3ff, -10));
    else if (type->size == 16 && (is_quad || arch->values->long_double == LONG_DOUBLE_PAIR))
        *value = is_quad ? value_of_quad(number) : value_of_pair(number, arch->big_endian);
    else if (type->size >= 10 && arch->values->long_double == LONG_DOUBLE_X87)
        *value =
            assemble(number.high >> 15 & 1, number.high & 0x7fff, 15, ldexpl(number.low << 1, -64));
    else
        return false;
    return true;
}

static bool reads_back(const char *text, long double value, uint64_t size)
{
    if (size <= sizeof(float))
        return strtof(text, NULL) == value;
    return size == sizeof(double) ? strtod(text, NULL) == value : strtold(text, NULL) == value;
}

bool line_add_float(struct line *line, const struct arch *arch, const struct type *type,
                    struct number number)
{
    char text[64];
    long double value;
    if (!value_of_float(arch, type, number, &value))
        return false;
    /* Fewer digits than the type always keeps would turn 100 into 1e+02. */
    int digits = type->size <= sizeof(float) ? FLT_DIG : DBL_DIG;
    do
        snprintf(text, sizeof text, "%.*Lg", digits, value);
    while (isfinite(value) && !reads_back(text, value, type->size) &&
           ++digits <= LDBL_DIG + 3 * (type->size <= sizeof(double)));
    line_put(line, text);
    return true;
}

/* Only where no two of the names overlap. */
static bool add_flags(struct line *line, const struct members *enumerators, uint64_t value)
{
    uint64_t all = 0;
    for (size_t i = 0; i < enumerators->count; i++) {
        uint64_t flag = enumerators->items[i].value;
        if (flag & (flag - 1) || flag & all || !enumerators->items[i].name)
            return false;
        all |= flag;
    }
    const char *separator = "(";
    for (size_t i = 0; value && !(value & ~all) && i < enumerators->count; i++) {
        if (enumerators->items[i].value & value) {
            line_add(line, "%s%s", separator, enumerators->items[i].name);
            separator = " | ";
        }
    }
    if (*separator != '(')
        line_put(line, ")");
    return *separator != '(';
}

/* 0, 1 and 2 are more likely a count than flags. */
void line_add_enum(struct line *line, const struct members *enumerators, struct number number,
                   unsigned bits, bool is_signed)
{
    uint64_t mask = bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX;
    uint64_t value = extend(number, bits, is_signed).low, largest = 0;
    for (size_t i = 0; enumerators && bits <= 64 && i < enumerators->count; i++) {
        const struct member *each = &enumerators->items[i];
        largest |= each->value;
        if (each->name && (each->value == value || each->value == (value & mask))) {
            line_put(line, each->name);
            return;
        }
    }
    if (largest < 4 || !add_flags(line, enumerators, value))
        line_add_integer(line, number, bits, is_signed);
}

static void add_code_point(struct line *line, uint32_t code)
{
    size_t count = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) {
        line_add(line, "\\x%" PRIx32, code);
        return;
    }
    line_add(line, "%c", (int)((0xff80 >> count | code >> 6 * count) & 0xff));
    while (count-- > 0)
        line_add(line, "%c", (int)(0x80 | (code >> 6 * count & 0x3f)));
}

/* Gives the number of units that it has taken. */
static size_t add_beyond_ascii(struct line *line, const uint32_t *units, size_t count,
                               size_t unit_size)
{
    bool is_pair = unit_size == 2 && count > 1 && units[0] >> 10 == 0x36 && units[1] >> 10 == 0x37;
    if (unit_size > 1) {
        add_code_point(line,
                       is_pair ? 0x10000 + (units[0] % 1024 << 10) + units[1] % 1024 : *units);
        return is_pair ? 2 : 1;
    }
    char bytes[5] = "";
    size_t length = *units < 0xe0 ? 2 : *units < 0xf0 ? 3 : 4;
    for (size_t i = 0; i < length && i < count && (i == 0 || units[i] >> 6 == 2); i++)
        bytes[i] = (char)units[i];
    bool is_valid = strlen(bytes) == length && utf8_mend(NULL, bytes) == length + 1;
    if (is_valid)
        line_put(line, bytes);
    else
        line_add(line, "\\x%02" PRIx32, *units);
    return is_valid ? length : 1;
}

void line_add_quoted(struct line *line, char quote, const uint32_t *units, size_t count,
                     size_t unit_size)
{
    line_add(line, "%c", quote);
    for (size_t i = 0; i < count;) {
        uint32_t unit = units[i];
        if (unit >= 0x80) {
            i += add_beyond_ascii(line, units + i, count - i, unit_size);
            continue;
        }
        if (unit == '\n' || unit == '\t' || unit == '\r')
            line_add(line, "\\%c", unit == '\n' ? 'n' : unit == '\t' ? 't' : 'r');
        else if (unit < ' ' || unit == 0x7f)
            line_add(line, "\\x%02" PRIx32, unit);
        else if (unit == '\\' || unit == (uint32_t)quote)
            line_add(line, "\\%c", (int)unit);
        else
            line_put(line, (char[]){(char)unit, '\0'});
        i++;
    }
    line_add(line, "%c", quote);
}
