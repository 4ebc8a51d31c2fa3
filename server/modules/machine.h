/* The modules of a bare machine: the files that the user gave, where the target really has them. */
#ifndef SERVER_MODULES_MACHINE_H
#define SERVER_MODULES_MACHINE_H

#include "server/modules/list.h"

/* Expects each file that has not been found yet at its link address, and looks for it elsewhere if
 * a processor runs code that no file accounts for. */
bool machine_refresh(struct module_list *list, struct source *source, struct error *error);

/* Adds a further place of a file, if the code at `address` is a mirror or a copy of it. */
bool machine_find_mirror(struct module_list *list, struct source *source, uint64_t address,
                         struct error *error);

/* For a module that is still closed. */
bool machine_expects(const struct target_module *module, uint64_t address);
bool machine_open(struct source *source, struct target_module *module, struct error *error);

#endif
