/* The kernel's loadable modules. Each is opened only when a frame lies in it. */
#ifndef SERVER_OS_LINUX_LOADABLE_H
#define SERVER_OS_LINUX_LOADABLE_H

#include "server/os/linux/kernel.h"

/* As `find_modules` in struct guest_kernel. */
bool loadables_find(struct module_list *list, struct source *source, const uint64_t *address,
                    struct error *error);
/* Drops those that have been unloaded. */
void loadables_confirm(struct kernel *kernel, struct guest_reader *reader);

#endif
