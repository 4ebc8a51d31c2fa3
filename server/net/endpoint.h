/* Where a stub listens, in the spellings that users know from GDB and QEMU. */
#ifndef SERVER_NET_ENDPOINT_H
#define SERVER_NET_ENDPOINT_H

#include "server/base/error.h"

#include <limits.h>

enum { ENDPOINT_PLACE_SIZE = 512 };

struct endpoint {
    enum { ENDPOINT_TCP, ENDPOINT_PATH } kind;
    char place[ENDPOINT_PLACE_SIZE]; /* the path, or the host, which is "" for loopback */
    unsigned port;
    char real_path[PATH_MAX]; /* for its user to keep: where a path led when it was opened */
};

bool endpoint_parse(const char *text, struct endpoint *endpoint, struct error *error);
/* Whether it is a plain file, and so no stub. */
bool endpoint_is_file(const struct endpoint *endpoint);
bool endpoint_equal(const struct endpoint *one, const struct endpoint *other);

/* Spells a path so that it means the same in any process: absolute, and through no link. It need
 * not exist. Gives "" for TCP, and if not even its folder can be found. */
void endpoint_real_path(const struct endpoint *endpoint, char path[PATH_MAX]);

/* Gives a descriptor that does not block, or -1. Where nothing listens yet it keeps trying for
 * `patience` seconds. Call it from a task; it can be cancelled. `text` is for messages. */
int endpoint_connect(const struct endpoint *endpoint, const char *text, double patience,
                     struct error *error);

#endif
