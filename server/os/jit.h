/* Code that a JIT compiler announces through GDB's interface: a list, in the process, of ELF files
 * in its memory. Call these from a task. */
#ifndef SERVER_OS_JIT_H
#define SERVER_OS_JIT_H

#include "server/modules/list.h"

/* Adds what the open modules have announced since the last call. */
bool jit_list(struct module_list *list, struct source *source, struct error *error);

/* Removes the module from the list, unless the process still announces it unchanged. */
bool jit_confirm(struct module_list *list, struct source *source, struct target_module *module,
                 struct error *error);

#endif
