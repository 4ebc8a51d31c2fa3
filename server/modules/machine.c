#include "server/modules/machine.h"

bool machine_place(struct module_list *list, struct stub *stub, struct error *error)
{
    for (size_t i = 0; i < list->files.given_count; i++) {
        const struct given_file *file = &list->files.given[i];
        struct target_module *module = module_new(image_info(file->image)->path, file->bias);
        if (!modules_add(list, module, error))
            return false;
        module->permanent = true;
        module_adopt(module, stub->arch, image_retain(file->image));
        list->program = list->modules[0];
    }
    return true;
}
