/* Which of a file's overlays the target holds at this stop. Each is a module within the file's. */
#ifndef SERVER_MODULES_RESIDENTS_H
#define SERVER_MODULES_RESIDENTS_H

#include "server/modules/module.h"
#include "server/source/source.h"

/* The module for an address in `whole`, which is that one itself outside its overlays. `stop` is
 * any number that changes when the target runs. It does not wait. */
enum presence residents_peek(const struct target_module *whole, unsigned stop, uint64_t address,
                             const struct module **module);

/* After MISSING. Call it from a task. */
bool residents_find(struct target_module *whole, unsigned stop, struct source *source,
                    uint64_t address, struct error *error);

#endif
