#include "server/stacks/windows.h"

#include "server/loop/task.h"
#include "unwind/chain.h"

#include <stdlib.h>
#include <string.h>

struct save_area {
    uint64_t address;
    uint8_t bytes[WINDOW_REGISTERS * sizeof(uint64_t)];
};

static size_t area_size(const struct arch *arch)
{
    return (size_t)WINDOW_REGISTERS * arch->word_size;
}

static uint64_t area_at(const struct arch *arch, uint64_t sp)
{
    return arch_wrap(arch, sp + (uint64_t)arch->cfa_bias);
}

/* One window is the thread's own, and one is kept free for traps. */
static size_t callers_limit(const struct arch *arch)
{
    return arch->windows->count - 2u;
}

/* Nothing tells how many windows are live. But one that was spilled and used again holds a deeper
 * call's frame pointer, which cannot lie above this frame's stack pointer. */
static bool is_frame(uint64_t sp, uint64_t fp)
{
    return fp == 0 || (fp > sp && fp - sp <= FRAME_SIZE_LIMIT && (fp - sp) % 8 == 0);
}

static enum reading read_saved_fp(struct source *source, uint64_t sp, uint64_t *fp,
                                  struct error *error)
{
    const struct arch *arch = source->arch;
    uint64_t index = (uint64_t)(arch->windows->frame_pointer - arch->windows->first);
    return source_read_words(source, area_at(arch, sp) + index * arch->word_size, fp, 1, error);
}

/* A signal frame may lead to another stack, but then it holds a copy of its window. */
static bool is_live(struct source *source, uint64_t sp, uint64_t fp)
{
    uint64_t saved;
    struct error ignored;
    return is_frame(sp, fp) ||
           (read_saved_fp(source, sp, &saved, &ignored) == READ_OK && saved == fp);
}

/* The write before it has fetched the registers. */
static bool copy_window(struct source *source, int64_t thread, uint64_t *fp, struct save_area *area)
{
    const struct arch *arch = source->arch;
    struct error ignored;
    for (unsigned i = 0; i < WINDOW_REGISTERS; i++) {
        uint8_t slot = (uint8_t)(arch->windows->first + i);
        uint64_t value;
        if (source_read_register(source, thread, slot, &value, &ignored) != READ_OK)
            return false;
        uint_to_bytes(area->bytes + (size_t)i * arch->word_size, arch->word_size, arch->big_endian,
                      value);
        if (slot == arch->windows->frame_pointer)
            *fp = value;
    }
    return true;
}

static bool select_window(struct source *source, int64_t thread, uint64_t selector, size_t back,
                          struct error *error)
{
    const struct register_windows *layout = source->arch->windows;
    uint64_t number = selector & layout->selector_mask;
    if (back > 0)
        selector += (number + layout->count - back) % layout->count - number;
    return source_write_register(source, thread, layout->selector, selector, error);
}

static bool visit_windows(struct windows *windows, struct source *source, int64_t thread,
                          uint64_t selector, uint64_t sp, struct error *error)
{
    for (windows->count = 0; sp != 0 && windows->count < callers_limit(source->arch);) {
        struct save_area *area = &windows->areas[windows->count];
        uint64_t fp = 0;
        if (!select_window(source, thread, selector, windows->count + 1, error))
            return false;
        if (!copy_window(source, thread, &fp, area) || !is_live(source, sp, fp))
            break;
        area->address = area_at(source->arch, sp);
        windows->count++;
        sp = fp;
    }
    return true;
}

static bool rotate(struct windows *windows, struct source *source, int64_t thread,
                   uint64_t selector, uint64_t sp, struct error *error)
{
    if (!windows->areas &&
        !(windows->areas = calloc(callers_limit(source->arch), sizeof *windows->areas)))
        return error_no_memory(error);
    struct error later;
    task_shield();
    bool visited = visit_windows(windows, source, thread, selector, sp, error);
    bool restored = select_window(source, thread, selector, 0, visited ? error : &later);
    task_unshield();
    if (visited && restored)
        windows->state = WINDOWS_KNOWN;
    return visited && restored;
}

/* A program may have flushed its own windows, and then their save areas form a chain. */
static bool inspect_stack(struct windows *windows, struct source *source, uint64_t sp,
                          struct error *error)
{
    bool linked = true;
    for (size_t i = 0; linked && sp != 0 && i < callers_limit(source->arch); i++) {
        uint64_t fp = 0;
        enum reading reading = read_saved_fp(source, sp, &fp, error);
        if (reading == READ_FAILED)
            return false;
        /* An area that was never written looks like the last. */
        linked = reading == READ_OK && is_frame(sp, fp) && (fp != 0 || i > 0);
        sp = fp;
    }
    windows->state = linked ? WINDOWS_PLAUSIBLE : WINDOWS_HIDDEN;
    return true;
}

bool windows_read(struct windows *windows, struct source *source, int64_t thread,
                  enum window_access access, struct error *error)
{
    const struct arch *arch = source->arch;
    const struct source_traits *traits = &source->traits;
    if (windows->state != WINDOWS_UNSEEN)
        return true;
    uint64_t sp, selector;
    enum reading reading = READ_ABSENT;
    if (arch->windows && (!traits->is_process || traits->emulates_kernel) &&
        !(source->methods->has_flushed_windows &&
          source->methods->has_flushed_windows(source, thread)))
        reading = source_read_register(source, thread, arch->windows->frame_pointer, &sp, error);
    if (reading == READ_FAILED)
        return false;
    if (reading == READ_ABSENT || sp == 0) {
        windows->state = WINDOWS_KNOWN;
        return true;
    }
    windows->first_area = area_at(arch, sp);
    windows->needs_permission = access == WINDOWS_READ_ONLY;
    if (access == WINDOWS_WRITABLE && source->methods->write_register &&
        source_peek_register(source, thread, arch->windows->selector, arch->word_size, &selector) ==
            PRESENT)
        return rotate(windows, source, thread, selector, sp, error);
    return inspect_stack(windows, source, sp, error);
}

enum presence windows_peek_memory(const struct windows *windows, struct source *source,
                                  uint64_t address, void *bytes, size_t size, enum memory_use use)
{
    size_t extent = area_size(source->arch);
    if (windows->state == WINDOWS_HIDDEN && address - windows->first_area < extent)
        return ABSENT;
    for (size_t i = 0; i < windows->count; i++) {
        uint64_t offset = address - windows->areas[i].address;
        if (offset < extent && size <= extent - offset) {
            memcpy(bytes, windows->areas[i].bytes + offset, size);
            return PRESENT;
        }
    }
    return source_peek_memory(source, address, bytes, size, use);
}

struct span windows_area(const struct windows *windows, const struct arch *arch, size_t index)
{
    return (struct span){windows->areas[index].bytes, area_size(arch),
                         windows->areas[index].address};
}

void windows_qualify(const struct windows *windows, const struct arch *arch, struct walk *walk)
{
    if (windows->state != WINDOWS_PLAUSIBLE && windows->state != WINDOWS_HIDDEN)
        return;
    /* The frames after the one with the first area in doubt rest on it. */
    size_t sure = 1;
    while (sure <= walk->count && area_at(arch, walk->frames[sure - 1].sp) != windows->first_area)
        sure++;
    walk_doubt_from(walk, sure);
    /* A walk that went through all the areas in doubt ended for a reason of its own. */
    if (!walk->ended || walk->end.reason == END_OUTERMOST || walk->count < sure ||
        walk->count > sure + callers_limit(arch))
        return;
    walk->count = sure;
    ending_set(&walk->end, END_MISSING_REGISTER, "older frames are still in register windows%s",
               windows->needs_permission ? "; --allow-writes (allowWrites) lets farstack read them"
                                         : ", which cannot be read while the thread runs on");
}

void windows_free(struct windows *windows)
{
    free(windows->areas);
}
