#include "server/memory_policy.h"

#include "server/modules/list.h"

#include <stdlib.h>
#include <string.h>

static int compare_starts(const void *left, const void *right)
{
    uint64_t a = ((const struct address_range *)left)->start;
    uint64_t b = ((const struct address_range *)right)->start;
    return (a > b) - (a < b);
}

bool policy_declare_ram(struct memory_policy *policy, const struct address_range *ram, size_t count)
{
    if (count == 0)
        return true;
    if (!(policy->ram = calloc(count, sizeof *ram)))
        return false;
    memcpy(policy->ram, ram, count * sizeof *ram);
    qsort(policy->ram, count, sizeof *ram, compare_starts);
    struct address_range *last = policy->ram;
    for (const struct address_range *next = last + 1; next < policy->ram + count; next++) {
        if (next->start > last->end)
            *++last = *next;
        else if (next->end > last->end)
            last->end = next->end;
    }
    policy->ram_count = (size_t)(last - policy->ram) + 1;
    return true;
}

void policy_free(struct memory_policy *policy)
{
    free(policy->ram);
}

/* Starts out zeroed. */
struct segment_walk {
    size_t module, segment;
    struct address_range range; /* of the segment last given, in the target */
    bool is_checked;            /* its file has been compared with the target */
};

/* NULL for the wrong file, which tells nothing about the target's memory. */
static const struct contents *contents_of(const struct target_module *module)
{
    if (module->open)
        return module->image ? module->place.contents : NULL;
    return module->given ? image_contents(module->given->image) : NULL;
}

static const struct segment *next_segment(const struct module_list *images, const struct arch *arch,
                                          struct segment_walk *walk)
{
    for (; images && walk->module < images->count; walk->module++, walk->segment = 0) {
        const struct target_module *module = images->modules[walk->module];
        const struct contents *contents = contents_of(module);
        if (!contents || walk->segment >= contents->segment_count)
            continue;
        const struct segment *segment = &contents->segments[walk->segment++];
        walk->is_checked = module->open;
        walk->range.start = arch_wrap(arch, segment->address + module->place.bias);
        walk->range.end = walk->range.start + segment->size;
        return segment;
    }
    return NULL;
}

static bool holds(struct address_range range, struct rsp_fence wanted)
{
    return range.start <= wanted.first && wanted.last < range.end;
}

static struct verdict within(struct address_range range, bool is_known)
{
    return (struct verdict){.fence = {range.start, range.end - 1}, .is_known = is_known};
}

static struct verdict judge_place(const struct memory_policy *policy, const struct arch *arch,
                                  struct rsp_fence wanted, enum memory_use use)
{
    for (size_t i = 0; i < policy->ram_count; i++) {
        if (holds(policy->ram[i], wanted))
            return within(policy->ram[i], true);
    }
    if (policy->ram_count && use == MEMORY_STACK)
        return (struct verdict){.refusal = "is outside the RAM that --ram declares"};
    bool has_images = false;
    for (struct segment_walk walk = {0}; next_segment(policy->images, arch, &walk);) {
        if (holds(walk.range, wanted))
            return within(walk.range, walk.is_checked);
        has_images = true;
    }
    /* With no image, nothing tells where the code is but the walk itself. */
    if (policy->ram_count && has_images)
        return (struct verdict){.refusal = "is outside the images and the RAM that --ram declares"};
    return (struct verdict){.fence = RSP_NO_FENCE};
}

static void keep_off_devices(const struct arch *arch, struct rsp_fence wanted,
                             struct verdict *verdict)
{
    struct rsp_fence *fence = &verdict->fence;
    for (const struct address_range *device = arch->device_ranges; device && device->end;
         device++) {
        if (device->end <= wanted.first)
            fence->first = device->end > fence->first ? device->end : fence->first;
        else if (device->start > wanted.last)
            fence->last = device->start <= fence->last ? device->start - 1 : fence->last;
        else
            verdict->refusal = "is in device space, where a read can do harm";
    }
}

struct verdict policy_judge(const struct memory_policy *policy, const struct arch *arch,
                            uint64_t address, size_t size, enum memory_use use)
{
    struct rsp_fence wanted = {.first = arch_wrap(arch, address)};
    wanted.last = wanted.first + size - 1;
    if (wanted.last < wanted.first || wanted.last != arch_wrap(arch, wanted.last))
        return (struct verdict){.refusal = "is at the end of the address space"};
    struct verdict verdict = {.fence = wanted};
    if (use == MEMORY_REGISTER) {
        if (size > arch->word_size || size & (size - 1) || address & (size - 1))
            verdict.refusal = "is no aligned register";
        return verdict;
    }
    if (use != MEMORY_REQUESTED)
        verdict = judge_place(policy, arch, wanted, use);
    keep_off_devices(arch, wanted, &verdict);
    return verdict;
}

bool policy_ram_at(const struct memory_policy *policy, const struct arch *arch, size_t index,
                   struct address_range *range)
{
    if (policy->ram_count) {
        if (index < policy->ram_count)
            *range = policy->ram[index];
        return index < policy->ram_count;
    }
    struct segment_walk walk = {0};
    for (const struct segment *segment; (segment = next_segment(policy->images, arch, &walk));) {
        *range = walk.range;
        if (segment->writable && range->start < range->end && index-- == 0)
            return true;
    }
    return false;
}
