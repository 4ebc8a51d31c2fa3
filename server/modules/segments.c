/* Tells the read policy where the modules' files have memory. */
#include "server/modules/list.h"

/* NULL for the wrong file, which tells nothing about the target's memory. */
static const struct contents *contents_of(const struct target_module *module)
{
    if (module->open)
        return module->image ? module->place.contents : NULL;
    return module->given ? image_contents(module->given->image) : NULL;
}

bool modules_next_segment(const void *context, const struct arch *arch, struct known_segment *known)
{
    const struct module_list *list = context;
    while (known->module < list->count) {
        const struct target_module *module = list->modules[known->module];
        const struct contents *contents = contents_of(module);
        if (!contents || known->next >= contents->segment_count) {
            known->module++;
            known->next = 0;
            continue;
        }
        const struct segment *segment = &contents->segments[known->next++];
        known->is_checked = module->open;
        known->writable = segment->writable;
        known->executable = segment->executable;
        known->range.start = arch_wrap(arch, segment->address + module->place.bias);
        known->range.end = known->range.start + segment->size;
        /* A mirror has only its code there. */
        if (!module->is_mirror || module_holds(module, known->range.start))
            return true;
    }
    return false;
}
