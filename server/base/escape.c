#include "server/base/escape.h"

#include <stdbool.h>

/* The length of the character at `text` if it must be escaped, and otherwise 0. */
static size_t control_length(const unsigned char *text, unsigned *code)
{
    *code = text[0];
    if (text[0] < 0x20 || text[0] == 0x7f)
        return 1;
    if (text[0] == 0xc2 && text[1]) {
        *code = text[1];
        return *code < 0xa0 ? 2 : 0;
    }
    if (text[0] != 0xe2 || !text[1] || !text[2])
        return 0;
    *code = 0x2000U | (text[1] & 0x3fU) << 6 | (text[2] & 0x3fU);
    bool separates_or_overrides = *code >= 0x2028 && *code <= 0x202e;
    bool isolates = *code >= 0x2066 && *code <= 0x2069;
    return separates_or_overrides || isolates ? 3 : 0;
}

void put_escaped(FILE *stream, const char *text)
{
    const char *unwritten = text;
    while (*text) {
        unsigned code;
        size_t length = control_length((const unsigned char *)text, &code);
        if (length == 0) {
            text++;
            continue;
        }
        fwrite(unwritten, 1, (size_t)(text - unwritten), stream);
        fprintf(stream, length == 1 ? "\\x%02x" : "\\u%04x", code);
        unwritten = text += length;
    }
    fputs(unwritten, stream);
}
