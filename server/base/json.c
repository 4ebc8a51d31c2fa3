#include "server/base/json.h"

#include "server/base/utf8.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char hex_digits[] = "0123456789abcdef";

const char *spell_address(uint64_t value, char room[ADDRESS_TEXT_SIZE])
{
    char *first = room + ADDRESS_TEXT_SIZE;
    do {
        *--first = hex_digits[value & 15];
        value >>= 4;
    } while (value);
    *--first = 'x';
    *--first = '0';
    return first;
}

json_t *json_address(uint64_t value)
{
    char room[ADDRESS_TEXT_SIZE];
    const char *first = spell_address(value, room);
    return json_stringn_nocheck(first, (size_t)(room + sizeof room - first));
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

json_t *json_text(const char *text)
{
    json_t *value = json_string(text);
    if (value)
        return value;
    char *mended = malloc(utf8_mend(NULL, text));
    if (!mended)
        return NULL;
    value = json_stringn_nocheck(mended, utf8_mend(mended, text) - 1);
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
