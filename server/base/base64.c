#include "server/base/base64.h"

#include <stdlib.h>
#include <string.h>

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

json_t *json_base64(const uint8_t *bytes, size_t size)
{
    char *text = malloc(size / 3 * 4 + 4), *end = text;
    if (!text)
        return NULL;
    for (size_t i = 0; i < size; i += 3) {
        uint32_t group = 0;
        for (size_t j = 0; j < 3; j++)
            group = group << 8 | (i + j < size ? bytes[i + j] : 0);
        for (size_t j = 0; j < 4; j++)
            *end++ = (char)(i + j <= size ? digits[group >> (18 - 6 * j) & 63] : '=');
    }
    json_t *result = json_stringn_nocheck(text, (size_t)(end - text));
    free(text);
    return result;
}

uint8_t *base64_decode(const char *text, size_t *size)
{
    size_t length = strspn(text, digits), padding = strspn(text + length, "=");
    if (text[length + padding] || padding > 2 || (length + padding) % 4 != 0)
        return NULL;
    uint8_t *bytes = malloc(length / 4 * 3 + 3);
    uint32_t group = 0;
    *size = 0;
    for (size_t i = 0; bytes && i < length; i++) {
        group = group << 6 | (uint32_t)(strchr(digits, text[i]) - digits);
        if (i % 4 != 0)
            bytes[(*size)++] = (uint8_t)(group >> (6 - 2 * (i % 4)));
    }
    return bytes;
}
