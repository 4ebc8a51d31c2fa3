#include "server/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Whatever could not be opened for this cause, the remedy is the same, and never the usual one. It
 * goes by the text, since that is all that the lower layers hand up. */
static void correct_remedy(struct error *error, int cause, const char *remedy)
{
    const char *text = strerror(cause);
    char *end = strstr(error->message, text);
    if (!end)
        return;
    end += strlen(text);
    if (*end == '\0' || *end == ';')
        snprintf(end, sizeof error->message - (size_t)(end - error->message), "; %s", remedy);
}

bool error_set(struct error *error, enum error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->kind = kind;
    if (kind == ERROR_INVALID_PARAMS || kind == ERROR_NO_SYMBOL) /* these quote what was typed */
        return false;
    correct_remedy(error, EMFILE, "raise the limit on open files with 'ulimit -n'");
    correct_remedy(error, ENFILE, "end some programs, or raise fs.file-max");
    return false;
}

bool error_no_memory(struct error *error)
{
    return error_set(error, ERROR_INTERNAL, "out of memory; free some and try again");
}

bool error_cancelled(struct error *error)
{
    return error_set(error, ERROR_CANCELLED, "the request was cancelled");
}

const char *error_kind_name(enum error_kind kind)
{
    static const char *const names[] = {
        [ERROR_INTERNAL] = "internal",
        [ERROR_INVALID_PARAMS] = "invalidParams",
        [ERROR_UNAUTHORIZED] = "unauthorized",
        [ERROR_NO_TARGET] = "noTarget",
        [ERROR_NO_THREAD] = "noThread",
        [ERROR_NO_SYMBOL] = "noSymbol",
        [ERROR_BAD_FILE] = "badFile",
        [ERROR_ARCH_MISMATCH] = "archMismatch",
        [ERROR_CONNECT_FAILED] = "connectFailed",
        [ERROR_DISCONNECTED] = "disconnected",
        [ERROR_TIMEOUT] = "timeout",
        [ERROR_PROTOCOL] = "protocol",
        [ERROR_UNSUPPORTED] = "unsupported",
        [ERROR_CANNOT_INTERRUPT] = "cannotInterrupt",
        [ERROR_RUNNING] = "running",
        [ERROR_EXITED] = "exited",
        [ERROR_BUSY] = "busy",
        [ERROR_UNREADABLE] = "unreadable",
        [ERROR_LIMIT] = "limit",
        [ERROR_CANCELLED] = "cancelled",
    };
    return names[kind];
}
