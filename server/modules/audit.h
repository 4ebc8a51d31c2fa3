/* Samples of code can pass a file from another build. So unless a build id has vouched for a file,
 * each function that a stack shows is compared with the target, once. Call these from a task. */
#ifndef SERVER_MODULES_AUDIT_H
#define SERVER_MODULES_AUDIT_H

#include "server/modules/list.h"

/* Lets the code at `address` join the next fetch, if it has yet to be compared. */
bool audit_anticipate(struct source *source, struct target_module *module, uint64_t address,
                      struct error *error);

/* A small difference leaves the module doubted. After a large one it is gone from the list, which
 * changes its generation, and no walk that refers to it may be used. */
bool audit_code(struct module_list *list, struct source *source, struct target_module *module,
                uint64_t address, struct error *error);

#endif
