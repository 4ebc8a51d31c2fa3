#include "server/launch/stub_socket.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool prepare_in(const char *parent, struct stub_socket *place)
{
    if (!parent || parent[0] != '/')
        return false;
    int length = snprintf(place->folder, sizeof place->folder, "%s/farstack-XXXXXX", parent);
    if (length >= (int)sizeof place->folder || !mkdtemp(place->folder))
        return false;
    snprintf(place->path, sizeof place->path, "%s/stub", place->folder);
    return true;
}

bool stub_socket_prepare(struct stub_socket *place, struct error *error)
{
    return prepare_in(getenv("TMPDIR"), place) || prepare_in(getenv("XDG_RUNTIME_DIR"), place) ||
           prepare_in("/tmp", place) ||
           error_set(error, ERROR_INTERNAL,
                     "cannot make a folder in /tmp: %s; set TMPDIR to a short, writable path",
                     strerror(errno));
}

void stub_socket_remove(const struct stub_socket *place)
{
    unlink(place->path);
    rmdir(place->folder);
}
