#include "server/base/utf8.h"

#include <string.h>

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

size_t utf8_mend(char *mended, const char *text)
{
    static const char replacement[] = {'\xef', '\xbf', '\xbd'};

    size_t size = 0;
    while (*text) {
        size_t length = utf8_length((const unsigned char *)text);
        if (mended)
            memcpy(mended + size, length ? text : replacement,
                   length ? length : sizeof replacement);
        size += length ? length : sizeof replacement;
        text += length ? length : 1;
    }
    if (mended)
        mended[size] = '\0';
    return size + 1;
}

const char *arena_text(struct arena *arena, const char *text)
{
    char *copy = text ? arena_array(arena, utf8_mend(NULL, text), 1) : NULL;
    if (copy)
        utf8_mend(copy, text);
    return copy;
}
