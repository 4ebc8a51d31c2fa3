#include "rsp/text.h"

#include <stdio.h>
#include <string.h>

int rsp_hex_digit(int character)
{
    /* A table, since no branch predictor can tell whether memory's next digit is a letter. */
    static const uint8_t one_more[UINT8_MAX + 1] = {
        ['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
        12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16};
    return one_more[(uint8_t)character] - 1;
}

bool rsp_decode_hex(const char *text, uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        int high = rsp_hex_digit(text[2 * i]);
        int low = high < 0 ? -1 : rsp_hex_digit(text[2 * i + 1]);
        if (low < 0)
            return false;
        bytes[i] = (uint8_t)(high << 4 | low);
    }
    return true;
}

char *rsp_spell_hex(struct arena *arena, const char *prefix, const char *text)
{
    char *spelled = arena_array(arena, 1, strlen(prefix) + 2 * strlen(text) + 1);
    if (!spelled)
        return NULL;
    for (char *next = stpcpy(spelled, prefix); *text; next += 2)
        snprintf(next, 3, "%02x", (unsigned char)*text++);
    return spelled;
}

bool rsp_add_text(struct buffer *buffer, const char *text)
{
    return buffer_add(buffer, text, strlen(text));
}

bool rsp_scan_prefix(const char **text, const char *prefix)
{
    size_t size = strlen(prefix);
    if (strncmp(*text, prefix, size) != 0)
        return false;
    *text += size;
    return true;
}

bool rsp_scan_hex(const char **text, uint64_t *value)
{
    const char *next = *text;
    uint64_t sum = 0;
    for (int digit; (digit = rsp_hex_digit(*next)) >= 0; next++) {
        if (sum >> 60)
            return false;
        sum = sum << 4 | (unsigned)digit;
    }
    if (next == *text)
        return false;
    *text = next;
    *value = sum;
    return true;
}

static bool scan_id(const char **text, int64_t *id)
{
    bool negative = rsp_scan_prefix(text, "-");
    uint64_t value;
    if (!rsp_scan_hex(text, &value))
        return false;
    *id = (int64_t)(negative ? 0 - value : value);
    return true;
}

bool rsp_scan_thread(const char **text, int64_t *process, int64_t *thread)
{
    if (rsp_scan_prefix(text, "p") && !(scan_id(text, process) && rsp_scan_prefix(text, ".")))
        return false;
    return scan_id(text, thread);
}

bool rsp_scan_item(const char **text, const char *separators, const char **item, size_t *size)
{
    *item = *text + strspn(*text, separators);
    *size = strcspn(*item, separators);
    *text = *item + *size;
    return *size > 0;
}

bool rsp_lists(const char *list, const char *item, size_t size)
{
    const char *listed;
    for (size_t listed_size; rsp_scan_item(&list, ";", &listed, &listed_size);)
        if (listed_size == size && memcmp(listed, item, size) == 0)
            return true;
    return false;
}
