#include "arch/trap.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void cause_name(struct cause *cause, const char *name)
{
    snprintf(cause->name, sizeof cause->name, "%s", name);
}

void cause_add(struct cause *cause, const char *format, ...)
{
    size_t length = strlen(cause->message);
    if (length > 0 && length + 2 < sizeof cause->message)
        length += (size_t)snprintf(cause->message + length, 3, "; ");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause->message + length, sizeof cause->message - length, format, arguments);
    va_end(arguments);
}
