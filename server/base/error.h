/* Failures as users see them. */
#ifndef SERVER_BASE_ERROR_H
#define SERVER_BASE_ERROR_H

#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum error_kind {
    ERROR_INTERNAL,
    ERROR_INVALID_PARAMS,
    ERROR_UNAUTHORIZED,
    ERROR_NO_TARGET,
    ERROR_NO_THREAD,
    ERROR_NO_SYMBOL,
    ERROR_BAD_FILE,
    ERROR_ARCH_MISMATCH,
    ERROR_CONNECT_FAILED,
    ERROR_DISCONNECTED,
    ERROR_TIMEOUT,
    ERROR_PROTOCOL,
    ERROR_UNSUPPORTED,
    ERROR_CANNOT_INTERRUPT,
    ERROR_RUNNING,
    ERROR_EXITED,
    ERROR_BUSY,
    ERROR_UNREADABLE,
    ERROR_LIMIT,
    ERROR_CANCELLED,
};

struct error {
    enum error_kind kind;
    char message[768]; /* the cause, then the remedy */
};

/* These give false, so that a failing function can return them. After the strerror() of a lack
 * of descriptors, the remedy is filled in. */
PRINTF_LIKE(3) bool error_set(struct error *error, enum error_kind kind, const char *format, ...);
bool error_no_memory(struct error *error);
bool error_cancelled(struct error *error);

/* The stable name in the RPC interface, such as "noTarget". */
const char *error_kind_name(enum error_kind kind);

#endif
