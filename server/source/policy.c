#include "server/source/policy.h"

#include <stdlib.h>
#include <string.h>

/* How far a direct call reaches: on microcontrollers, and on most other processors. */
enum { SMALL_REACH = 16 << 20, REACH = 32 << 20, BOOT_ROM_SIZE = 1 << 20 };
/* The default map of a processor that has one: code, then RAM, then peripherals. Its system space
 * is never memory, whereas boards do put RAM among the external devices. */
static const uint64_t default_ram = 0x20000000, system_space = 0xe0000000;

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

static bool next_segment(const struct memory_policy *policy, const struct arch *arch,
                         struct known_segment *known)
{
    return policy->next_segment && policy->next_segment(policy->images, arch, known);
}

static bool holds(struct address_range range, struct fence wanted)
{
    return range.start <= wanted.first && wanted.last < range.end;
}

static struct clearance within(struct address_range range, bool is_known)
{
    return (struct clearance){.fence = {range.start, range.end - 1}, .is_known = is_known};
}

static bool is_within(uint64_t reach, uint64_t address, struct address_range range)
{
    return address < range.start ? range.start - address <= reach
                                 : address < range.end || address - range.end < reach;
}

static bool is_near_landmark(const struct memory_policy *policy, uint64_t reach, uint64_t address)
{
    for (size_t i = 0; i < policy->landmarks_noted && i < LANDMARK_LIMIT; i++) {
        uint64_t landmark = policy->landmarks[i];
        if (is_within(reach, address, (struct address_range){landmark, landmark}))
            return true;
    }
    return false;
}

void policy_note_code(struct memory_policy *policy, uint64_t pc)
{
    if (!is_near_landmark(policy, SMALL_REACH / 16, pc))
        policy->landmarks[policy->landmarks_noted++ % LANDMARK_LIMIT] = pc;
}

static bool is_on_chip(const struct arch *arch, uint64_t address)
{
    return arch->device_ranges && address < arch->device_ranges[0].start;
}

/* NULL unless one range holds it all. */
static const struct address_range *declared_ram_at(const struct memory_policy *policy,
                                                   struct fence wanted)
{
    for (size_t i = 0; i < policy->ram_count; i++) {
        if (holds(policy->ram[i], wanted))
            return &policy->ram[i];
    }
    return NULL;
}

bool policy_is_ram(const struct memory_policy *policy, const struct arch *arch, uint64_t address)
{
    return declared_ram_at(policy, (struct fence){address, address}) ||
           (is_on_chip(arch, address) && address >= default_ram);
}

bool policy_ram_start(const struct memory_policy *policy, const struct arch *arch, uint64_t address,
                      uint64_t *start)
{
    const struct address_range *declared =
        declared_ram_at(policy, (struct fence){address, address});
    *start = declared ? declared->start : address - address % SMALL_REACH;
    return policy_is_ram(policy, arch, address);
}

/* A return address may be junk, so code that no file covers is read only where known code can call
 * it: in a ROM, a mirror or a kernel's module. */
static bool may_hold_code(const struct memory_policy *policy, const struct arch *arch,
                          uint64_t address, bool has_images)
{
    uint64_t reach = arch->device_ranges ? SMALL_REACH : REACH;
    /* No bus is that wide, so such an address leads to what a kernel has mapped, or nowhere. */
    if (address >> 63)
        return true;
    /* A microcontroller starts from address 0, and with no file nothing tells where its flash is.
     */
    if (is_on_chip(arch, address) && (address < BOOT_ROM_SIZE || !has_images))
        return true;
    for (struct known_segment known = {0}; next_segment(policy, arch, &known);) {
        if (known.executable && is_within(reach, address, known.range))
            return true;
    }
    return is_near_landmark(policy, reach, address);
}

static struct clearance judge_place(const struct memory_policy *policy, const struct arch *arch,
                                    struct fence wanted, enum memory_use use)
{
    if (policy->ram_count && use == MEMORY_STACK)
        return (struct clearance){.refusal = "is outside the RAM that --ram declares"};
    bool has_images = false;
    for (struct known_segment known = {0}; next_segment(policy, arch, &known);) {
        if (holds(known.range, wanted))
            return within(known.range, known.is_checked);
        has_images = true;
    }
    /* With no image, nothing tells where the code is but the walk itself. */
    if (policy->ram_count && has_images)
        return (struct clearance){.refusal =
                                      "is outside the images and the RAM that --ram declares"};
    if (use == MEMORY_POINTED)
        return (struct clearance){.refusal = "is not known to be memory; --ram can declare it"};
    if (use != MEMORY_STACK && !may_hold_code(policy, arch, wanted.first, has_images))
        return (struct clearance){.refusal = "is far from all known code, and may be no memory"};
    return (struct clearance){.fence = NO_FENCE};
}

static void keep_off_devices(const struct address_range *devices, struct fence wanted,
                             struct clearance *clearance)
{
    struct fence *fence = &clearance->fence;
    for (const struct address_range *device = devices; device && device->end; device++) {
        if (device->end <= wanted.first)
            fence->first = device->end > fence->first ? device->end : fence->first;
        else if (device->start > wanted.last)
            fence->last = device->start <= fence->last ? device->start - 1 : fence->last;
        else
            clearance->refusal = "is in device space, where a read can do harm";
    }
}

struct clearance policy_judge(const struct memory_policy *policy, const struct arch *arch,
                              uint64_t address, size_t size, enum memory_use use)
{
    struct fence wanted = {.first = arch_wrap(arch, address)};
    wanted.last = wanted.first + size - 1;
    if (wanted.last < wanted.first || wanted.last != arch_wrap(arch, wanted.last))
        return (struct clearance){.refusal = "is at the end of the address space"};
    struct clearance clearance = {.fence = wanted};
    if (use == MEMORY_REGISTER) {
        if (size > arch->word_size || size & (size - 1) || address & (size - 1))
            clearance.refusal = "is no aligned register";
        return clearance;
    }
    const struct address_range system[] = {{system_space, UINT64_C(1) << 32}, {0}};
    const struct address_range *ram = declared_ram_at(policy, wanted);
    if (use != MEMORY_REQUESTED)
        clearance = ram ? within(*ram, true) : judge_place(policy, arch, wanted, use);
    keep_off_devices(ram && arch->device_ranges ? system : arch->device_ranges, wanted, &clearance);
    return clearance;
}

bool policy_ram_at(const struct memory_policy *policy, const struct arch *arch, size_t index,
                   struct address_range *range)
{
    if (policy->ram_count) {
        if (index < policy->ram_count)
            *range = policy->ram[index];
        return index < policy->ram_count;
    }
    for (struct known_segment known = {0}; next_segment(policy, arch, &known);) {
        *range = known.range;
        if (known.writable && range->start < range->end && index-- == 0)
            return true;
    }
    return false;
}
