/* What a kernel needs of a C library. */
#include <stddef.h>

__attribute__((used)) void *memset(void *to, int byte, size_t size)
{
    for (volatile char *at = to; size > 0; size--)
        *at++ = (char)byte;
    return to;
}

__attribute__((used)) void *memcpy(void *to, const void *from, size_t size)
{
    const char *next = from;
    for (volatile char *at = to; size > 0; size--)
        *at++ = *next++;
    return to;
}
