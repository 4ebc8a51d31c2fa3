/* Lines on standard error. */
#ifndef SERVER_BASE_LOG_H
#define SERVER_BASE_LOG_H

#include "server/base/error.h"

/* One line, after the program's name. The arguments need not be trusted. */
PRINTF_LIKE(1) void report(const char *format, ...);

/* Waits until standard error takes a line, so that a slow reader misses none. False if the line
 * must be dropped. */
bool log_await_room(void);
bool log_await_room_in(int fd); /* the same for a stream that takes a result */

/* From now on, a reader that has stalled loses lines. A signal handler may call this. */
void log_stop_waiting(void);

#endif
