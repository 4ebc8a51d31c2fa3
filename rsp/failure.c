#include "rsp/failure.h"

#include <stdarg.h>
#include <stdio.h>

bool rsp_fail(struct rsp_error *error, enum rsp_failure kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    for (char *character = error->message; *character; character++)
        if (*character < ' ' || *character > '~')
            *character = '?';
    error->kind = kind;
    return false;
}

bool rsp_fail_no_memory(struct rsp_error *error)
{
    return rsp_fail(error, RSP_NO_MEMORY, "out of memory");
}
