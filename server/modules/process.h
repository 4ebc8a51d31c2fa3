/* The modules of a process: its program, dynamic linker, vDSO and libraries. */
#ifndef SERVER_MODULES_PROCESS_H
#define SERVER_MODULES_PROCESS_H

#include "server/modules/list.h"

void process_anticipate(const struct module_list *list, struct source *source);

/* Adds the program, and the user's other files whose places are known. */
bool process_place(struct module_list *list, struct source *source, struct error *error);

/* Brings the rest of the list up to date, without opening anything. */
bool process_refresh(struct module_list *list, struct source *source, struct error *error);

/* After that, looks for modules in the ways that cost more: in a list of libraries that only a
 * symbol leads to, and in those of JIT compilers. If `address` is not NULL, it opens libraries as
 * it must to find a module there. */
bool process_search(struct module_list *list, struct source *source, const uint64_t *address,
                    struct error *error);

#endif
