#include "unwind/elf/failure.h"

#include <stdarg.h>
#include <stdio.h>

bool fail_image(struct image_error *error, unsigned kind, const char *format, ...)
{
    error->kind = kind;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_no_memory(struct image_error *error)
{
    return fail_image(error, IMAGE_NO_MEMORY, "out of memory");
}
