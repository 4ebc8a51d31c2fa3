#include "server/base/quantity.h"

#include "server/base/json.h"
#include "unwind/arch.h"
#include "unwind/array.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const double longest_seconds = 1e6;

struct unit {
    const char *names; /* in lower case, with spaces between */
    double factor;
};

static const struct unit time_units[] = {
    {"us", 1e-6},
    {"ms msec", 1e-3},
    {"s sec secs second seconds", 1},
    {"m min mins minute minutes", 60},
    {"h hr hour hours", 3600},
    {"d day days", 86400},
};

static const struct unit size_units[] = {
    {"b", 1}, {"k kb kib", 1 << 10}, {"m mb mib", 1 << 20}, {"g gb gib", 1 << 30}};

static const struct unit rate_units[] = {{"hz", 1}, {"k khz", 1000}};

static const char *skip_blanks(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* Takes a unit and the blanks around it. Gives 0 if there is none that is known. */
static double take_unit(const char **text, const struct unit *units, size_t count)
{
    char name[16] = "";
    const char *next = skip_blanks(*text);
    for (size_t i = 0; i + 1 < sizeof name && isalpha((unsigned char)*next); i++)
        name[i] = (char)tolower((unsigned char)*next++);
    *text = skip_blanks(next);
    for (size_t i = 0; *name && i < count; i++) {
        if (word_list_has(units[i].names, name))
            return units[i].factor;
    }
    return 0;
}

bool parse_duration(const char *text, double *seconds)
{
    *seconds = 0;
    for (const char *part = text; *part;) {
        char *end;
        double number = strtod(part, &end);
        bool is_plain = part == text && !*skip_blanks(end);
        if (end == part || !(number >= 0))
            return false;
        part = end;
        double factor = take_unit(&part, time_units, COUNT_OF(time_units));
        if (!is_plain && factor == 0)
            return false;
        *seconds += is_plain ? number : number * factor;
    }
    return *seconds > 0 && *seconds <= longest_seconds;
}

static bool parse_whole(const char *text, const struct unit *units, size_t count, uint64_t *value)
{
    char digits[32] = "";
    text = skip_blanks(text);
    bool is_hex = text[0] == '0' && tolower((unsigned char)text[1]) == 'x';
    size_t length = strspn(text, is_hex ? "0123456789_abcdefxABCDEFX" : "0123456789_");
    for (size_t i = 0, kept = 0; i < length && length < sizeof digits; i++) {
        if (text[i] != '_' || i == 0)
            digits[kept++] = text[i];
    }
    const char *rest = skip_blanks(text + length);
    uint64_t number, factor = *rest ? (uint64_t)take_unit(&rest, units, count) : 1;
    return parse_address(digits, &number) && !*rest && factor > 0 &&
           !__builtin_mul_overflow(number, factor, value);
}

bool parse_size(const char *text, uint64_t *bytes)
{
    return parse_whole(text, size_units, COUNT_OF(size_units), bytes);
}

bool parse_rate(const char *text, uint64_t *hertz)
{
    return parse_whole(text, rate_units, COUNT_OF(rate_units), hertz);
}
