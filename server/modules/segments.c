/* Tells the read policy where the modules' files have memory. */
#include "server/modules/list.h"

/* NULL for the wrong file, which tells nothing about the target's memory. */
static const struct image *image_of(const struct target_module *module)
{
    return module->open || !module->given ? module->image : module->given->image;
}

/* The file's own contents leave out the code that its overlays share. */
static bool has_overlay_in(const struct image *image, const struct segment *segment)
{
    const struct image_info *info = image_info(image);
    for (size_t i = 0; i < info->overlay_count; i++) {
        if (info->overlays[i].code.address - segment->address < segment->size)
            return true;
    }
    return false;
}

bool modules_next_segment(const void *context, const struct arch *arch, struct known_segment *known)
{
    const struct module_list *list = context;
    while (known->module < list->count) {
        const struct target_module *module = list->modules[known->module];
        const struct image *image = image_of(module);
        const struct contents *contents = image ? image_contents(image) : NULL;
        size_t count = contents ? contents->segment_count : 0;
        /* The code of a file that has moved is still where it was started, as in a boot ROM. */
        bool has_moved = module->given && module->place.bias != module->given->bias;
        if (known->next >= (has_moved ? 2 * count : count)) {
            known->module++;
            known->next = 0;
            continue;
        }
        bool is_left_behind = known->next >= count;
        const struct segment *segment = &contents->segments[known->next++ % count];
        uint64_t bias = is_left_behind ? module->given->bias : module->place.bias;
        known->is_checked = module->open && !is_left_behind;
        known->writable = segment->writable && !is_left_behind;
        known->executable = segment->executable || has_overlay_in(image, segment);
        known->range.start = arch_wrap(arch, segment->address + bias);
        known->range.end = known->range.start + segment->size;
        /* A mirror has only its code there. */
        if (is_left_behind ? known->executable && !module->is_mirror
                           : !module->is_mirror || module_holds(module, known->range.start))
            return true;
    }
    return false;
}
