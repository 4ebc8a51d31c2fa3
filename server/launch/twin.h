/* Starts the twin that a held emulator's registers are read through; see server/held/twin.h. */
#ifndef SERVER_LAUNCH_TWIN_H
#define SERVER_LAUNCH_TWIN_H

#include "server/held/guest.h"
#include "server/launch/launch.h"

/* `thread` is one of the held emulator's. NULL on failure; otherwise launch_end() ends it. */
struct launch *twin_launch(pid_t thread, const struct guest *guest, bool verbose,
                           struct error *error);

#endif
