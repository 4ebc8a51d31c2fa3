/* Files that the stub serves from the target's own system. They are kept in memory, for all of the
 * server's targets. Call this from a task. */
#ifndef SERVER_MODULES_FETCH_H
#define SERVER_MODULES_FETCH_H

#include "server/modules/files.h"

/* Opens `module` with the target's copy of its file, if that can be had at a fair cost and matches
 * what the target runs. Otherwise leaves it closed. */
bool fetch_module_file(struct files *files, struct source *source, struct target_module *module,
                       struct error *error);

#endif
