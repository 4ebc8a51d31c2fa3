#include "server/os/systems.h"

#include "server/os/linux/linux.h"

bool kernels_update(struct module_list *list, struct source *source, struct error *error)
{
    if (list->kernel_sought_at == list->stop + 1)
        return true;
    if (!linux_kernel.update(list, source, error))
        return false;
    list->kernel_sought_at = list->stop + 1;
    return true;
}

bool kernels_find_modules(struct module_list *list, struct source *source, const uint64_t *address,
                          struct error *error)
{
    return linux_kernel.find_modules(list, source, address, error);
}

const struct operating_system *system_of(const struct source *source)
{
    return source->traits.is_process ? &process_system : &machine_system;
}
