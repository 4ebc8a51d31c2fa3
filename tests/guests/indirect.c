/* Calls indirect functions: its own, and the C library's. */
#include <string.h>

#include "guest.h"

volatile int prefers_second = 1;
char buffer[64];

FRAME static int first(int number)
{
    return number + 1;
}

FRAME static int second(int number)
{
    return number * 3;
}

int (*choose(void))(int)
{
    return prefers_second ? second : first;
}

int chosen(int number) __attribute__((ifunc("choose")));

FRAME int main(int argc, char **argv)
{
    int result = first(argc);
    result += chosen(argc); /* at main.own */
    prefers_second = result;
    result += memchr(argv[0], 1, (size_t)argc) != NULL;        /* at main.library */
    return memset(buffer, result, (size_t)argc + 8) != buffer; /* at main.shared */
}
