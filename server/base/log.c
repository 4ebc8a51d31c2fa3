#include "server/base/log.h"

#include "server/base/escape.h"
#include "server/base/json.h"

#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <unistd.h>

enum { STALL_MS = 250 };

static volatile sig_atomic_t impatient;

void log_stop_waiting(void)
{
    impatient = true;
}

/* The stream is shared with other processes, so we may not make it non-blocking. */
bool log_await_room_in(int fd)
{
    static int stalled = -1; /* so that only the first of the lost lines costs a wait */
    struct pollfd state = {.fd = fd, .events = POLLOUT};
    for (;;) {
        bool is_last_try = impatient;
        int ready = poll(&state, 1, stalled == fd && is_last_try ? 0 : STALL_MS);
        stalled = ready > 0 ? -1 : fd;
        if (ready > 0 || is_last_try)
            return ready > 0;
    }
}

bool log_await_room(void)
{
    return log_await_room_in(STDERR_FILENO);
}

void report(const char *format, ...)
{
    if (!log_await_room())
        return;
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    json_t *mended = json_text(message);
    fputs("farstack: ", stderr);
    put_escaped(stderr, mended ? json_string_value(mended) : "out of memory");
    fputc('\n', stderr);
    json_decref(mended);
}
