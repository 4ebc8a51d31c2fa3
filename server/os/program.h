/* The file that a process was started from: its program, or else the dynamic linker that was given
 * the program as an argument. Call these from a task. */
#ifndef SERVER_OS_PROGRAM_H
#define SERVER_OS_PROGRAM_H

#include "server/modules/list.h"

/* Finds the place and the file of the list's first module, which is closed. */
bool program_open(struct module_list *list, struct source *source, struct error *error);

bool module_is_loader(const struct target_module *module);

/* Adds and opens the program that a dynamic linker has loaded, and makes it the list's. */
bool program_add_loaded(struct module_list *list, struct source *source,
                        const struct source_library *map, struct error *error);

/* An entry that is not there reads as 0. */
bool auxv_read(struct source *source, uint64_t type, uint64_t *value, struct error *error);

#endif
