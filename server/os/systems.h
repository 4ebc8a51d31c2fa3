/* The operating systems that a target may run. */
#ifndef SERVER_OS_SYSTEMS_H
#define SERVER_OS_SYSTEMS_H

#include "server/modules/list.h"

/* Its program, dynamic linker, vDSO, libraries and generated code. */
extern const struct operating_system process_system;
/* The files that the user gave, where the target really has them. */
extern const struct operating_system machine_system;

/* A machine's kernel that is found in memory, and needs no file. */
struct guest_kernel {
    /* Finds it, or confirms it. It sets the list's `kernel`, and keeps its modules there. */
    bool (*update)(struct module_list *list, struct source *source, struct error *error);
    /* Adds the module at an address, or all for NULL. A find changes the generation. */
    bool (*find_modules)(struct module_list *list, struct source *source, const uint64_t *address,
                         struct error *error);
};

/* As above. The first acts once in a stop, before any walk. The second needs the list's `kernel`.
 */
bool kernels_update(struct module_list *list, struct source *source, struct error *error);
bool kernels_find_modules(struct module_list *list, struct source *source, const uint64_t *address,
                          struct error *error);

/* Never NULL. It does not wait. */
const struct operating_system *system_of(const struct source *source);

#endif
