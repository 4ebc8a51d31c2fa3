#include "server/base/json.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char hex_digits[] = "0123456789abcdef";

json_t *json_address(uint64_t value)
{
    char text[18];
    char *first = text + sizeof text;
    do {
        *--first = hex_digits[value & 15];
        value >>= 4;
    } while (value);
    *--first = 'x';
    *--first = '0';
    return json_stringn_nocheck(first, (size_t)(text + sizeof text - first));
}

json_t *json_hex(const uint8_t *bytes, size_t size)
{
    char *text = malloc(2 * size + 1);
    if (!text)
        return NULL;
    for (size_t i = 0; i < size; i++) {
        text[2 * i] = hex_digits[bytes[i] >> 4];
        text[2 * i + 1] = hex_digits[bytes[i] & 15];
    }
    text[2 * size] = '\0';
    json_t *value = json_stringn_nocheck(text, 2 * size);
    free(text);
    return value;
}

/* The length of the character at `text`, or 0 if it is not well formed (RFC 3629). */
static size_t utf8_length(const unsigned char *text)
{
    unsigned lead = text[0];
    if (lead < 0x80)
        return 1;
    if (lead < 0xc2 || lead > 0xf4)
        return 0;
    unsigned lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (text[1] < lowest || text[1] > highest)
        return 0;
    size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    for (size_t i = 2; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
    }
    return length;
}

json_t *json_text(const char *text)
{
    static const char replacement[] = {'\xef', '\xbf', '\xbd'};

    json_t *value = json_string(text);
    if (value)
        return value;
    char *mended = malloc(sizeof replacement * strlen(text) + 1);
    if (!mended)
        return NULL;
    size_t size = 0;
    while (*text) {
        size_t length = utf8_length((const unsigned char *)text);
        memcpy(mended + size, length ? text : replacement, length ? length : sizeof replacement);
        size += length ? length : sizeof replacement;
        text += length ? length : 1;
    }
    mended[size] = '\0';
    value = json_stringn_nocheck(mended, size);
    free(mended);
    return value;
}

bool json_put(json_t *object, const char *key, json_t *value)
{
    return json_object_set_new_nocheck(object, key, value) == 0;
}

bool json_push(json_t *array, json_t *value)
{
    return json_array_append_new(array, value) == 0;
}

bool json_put_text(json_t *object, const char *key, const char *text)
{
    return !text || json_put(object, key, json_text(text));
}

json_t *json_wrap(const char *key, json_t *value)
{
    json_t *object = json_object();
    return json_finish(object, json_put(object, key, value));
}

json_t *json_finish(json_t *value, bool complete)
{
    if (complete)
        return value;
    json_decref(value);
    return NULL;
}

const char *json_text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

bool json_text_is(const json_t *object, const char *key, const char *expected)
{
    const char *text = json_text_at(object, key);
    /* A string that came from a client may go on after a NUL. */
    return text && strcmp(text, expected) == 0 &&
           json_string_length(json_object_get(object, key)) == strlen(expected);
}

bool parse_address(const char *text, uint64_t *value)
{
    if (!isdigit((unsigned char)text[0]))
        return false;
    bool hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
    char *end;
    errno = 0;
    *value = strtoull(text, &end, hex ? 16 : 10);
    return errno == 0 && *end == '\0';
}
