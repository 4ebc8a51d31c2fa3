/* The endpoint at which a debugger reaches a target's stub through us. */
#ifndef SERVER_STUB_SHARE_H
#define SERVER_STUB_SHARE_H

#include "server/stub/stub.h"

struct share;

/* Listens at `endpoint`: a private socket, or a port on loopback unless it names a host. Call it
 * from a task. Gives NULL on failure. */
struct share *share_open(const char *endpoint, struct error *error);
/* Starts to let debuggers in. Its tasks hold references to the target until it is closed. */
bool share_start(struct share *share, struct stub *stub, struct error *error);

/* These two take NULL, and do not wait. Closing frees the endpoint at once, and hangs up. */
void share_close(struct share *share);
void share_free(struct share *share);

#endif
