/* The one place that reads a result of `backtrace`: a server's, under --socket. */
#ifndef SERVER_CLI_REPLY_H
#define SERVER_CLI_REPLY_H

#include "server/stacks/backtrace.h"

/* Takes what text shows of it, which leaves out methods, stack pointers and columns. Any field may
 * be missing or of the wrong type. NULL when out of memory. */
struct backtrace *backtrace_from_reply(const json_t *reply);

#endif
