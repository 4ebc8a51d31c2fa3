#include "server/launch/stub_socket.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool fits_in(const char *parent, struct stub_socket *place)
{
    return parent && parent[0] == '/' && access(parent, W_OK | X_OK) == 0 &&
           snprintf(place->folder, sizeof place->folder, "%s/farstack-XXXXXX", parent) <
               (int)sizeof place->folder;
}

bool stub_socket_choose(struct stub_socket *place, struct error *error)
{
    return fits_in(getenv("TMPDIR"), place) || fits_in(getenv("XDG_RUNTIME_DIR"), place) ||
           fits_in("/tmp", place) ||
           error_set(error, ERROR_INTERNAL,
                     "cannot write to /tmp: %s; set TMPDIR to a short, writable path",
                     strerror(errno));
}

bool stub_socket_prepare(struct stub_socket *place)
{
    if (!mkdtemp(place->folder))
        return false;
    memcpy(stpcpy(place->path, place->folder), "/stub", sizeof "/stub");
    return true;
}

void stub_socket_remove(const struct stub_socket *place)
{
    unlink(place->path);
    rmdir(place->folder);
}
