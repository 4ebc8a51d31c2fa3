/* Turns a server's results, under --socket, into what a command has without one. Any field may be
 * missing or of the wrong type. */
#ifndef SERVER_CLI_REPLY_H
#define SERVER_CLI_REPLY_H

#include "server/cli/report.h"
#include "server/stacks/backtrace.h"

/* Takes what text shows, which leaves out methods, stack pointers and columns. It borrows the
 * reply's texts. NULL when out of memory. */
struct backtrace *backtrace_from_reply(const json_t *reply);

/* Takes the state, the signal and the exit code. */
struct stop stop_from_reply(const json_t *reply);

/* Takes NULL, for which none are taken. */
struct figures figures_from_reply(const json_t *reply);

#endif
