/* Finding the kernel, and noticing when it has gone. */
#include "server/os/linux/kernel.h"

#include "server/os/linux/linux.h"
#include "server/os/linux/loadable.h"
#include "server/os/linux/process.h"
#include "server/source/physical.h"

#include <stdlib.h>

/* More processors than these add little, and each costs a packet. */
enum { ASKED_LIMIT = 8 };

static void free_kernel(void *state)
{
    struct kernel *kernel = state;
    processes_free(kernel);
    kallsyms_free(&kernel->kallsyms);
    constants_free(&kernel->constants);
    free(kernel->queues.items);
    free(kernel->loadables.items);
    free(kernel);
}

static void forget(struct kernel *kernel, struct source *source)
{
    struct module_list *list = kernel->list;
    while (kernel->module && list->count > 0)
        modules_remove(list, list->count - 1);
    list->kernel = NULL;
    list->kernel_state = NULL;
    source->map = (struct kernel_map){0};
    free_kernel(kernel);
}

static bool find_map(struct guest_reader *reader, struct kernel_map *map)
{
    const struct source_thread *threads;
    size_t count;
    bool is_found = false;
    if (!source_read_threads(reader->source, &threads, &count, reader->error))
        return !(reader->failed = true);
    for (size_t i = 0; i < count && i < ASKED_LIMIT && !is_found && !reader->failed; i++) {
        struct probe probe;
        probe_init_physical(&probe, reader, threads[i].id);
        do {
            *map = (struct kernel_map){0};
            is_found = reader->source->arch->kernel->find_map(&probe.attempt, map);
        } while (probe_retries(&probe));
    }
    return (is_found || kernel_map_from_dump(reader, map)) && !reader->failed;
}

/* After a restart another kernel may be there, or the same at another place. */
static bool is_still_there(struct kernel *kernel, struct guest_reader *reader,
                           struct kernel_map map)
{
    struct source *source = reader->source;
    struct kernel_map known = source->map;
    uint8_t found[FINGERPRINT_SIZE];
    struct stretch place = {0}, known_place = {0};
    if (source->arch != kernel->arch)
        return false;
    physical_locate(source, kernel->fingerprint_at, &known_place);
    source->map = map;
    while (guest_awaits(reader, physical_locate(source, kernel->fingerprint_at, &place)))
        continue;
    bool is_same = place.physical == known_place.physical &&
                   guest_bytes(reader, kernel->fingerprint_at, found, sizeof found) &&
                   memcmp(found, kernel->fingerprint, sizeof found) == 0;
    source->map = known;
    if (known.borrows_root)
        source->map.root = map.root;
    return is_same;
}

/* Constants that another build is unlikely to have. The banner begins alike in all of a version. */
static uint64_t place_fingerprint(const struct kernel *kernel)
{
    const struct image_info *info = image_info(kernel->module->image);
    uint64_t id_end = info->build_id.address + info->build_id.size + kernel->module->place.bias;
    if (kernel->kallsyms.count)
        return kernel->kallsyms.place + 1024;
    return info->build_id_loaded ? arch_wrap(kernel->arch, id_end - FINGERPRINT_SIZE)
                                 : kernel_symbol(kernel, "linux_banner");
}

/* Code and constants lie in one piece, and stay there. */
static void settle_image(struct kernel *kernel, struct guest_reader *reader)
{
    struct kernel_map *map = &reader->source->map;
    uint64_t start = kernel->code.text.start;
    struct stretch first = {0}, last = {0};
    kernel->fingerprint_at = place_fingerprint(kernel);
    guest_bytes(reader, kernel->fingerprint_at, kernel->fingerprint, sizeof kernel->fingerprint);
    while (guest_awaits(reader, physical_locate(reader->source, start, &first)) ||
           guest_awaits(reader, physical_locate(reader->source, kernel->fingerprint_at, &last)))
        continue;
    if (map->fixed.size == 0 && kernel->fingerprint_at > start &&
        last.physical - first.physical == kernel->fingerprint_at - start)
        map->fixed = (struct stretch){start, kernel->fingerprint_at + 1 - start, first.physical};
}

static void recognise(struct module_list *list, struct guest_reader *reader, struct kernel_map map)
{
    /* Another system may be running, and a search that fails is costly. */
    unsigned failures = list->failed_recognitions++;
    if (failures & (failures - 1))
        return;
    struct kernel *kernel = calloc(1, sizeof *kernel);
    if (!guest_check_memory(reader, kernel))
        return;
    kernel->list = list;
    kernel->arch = reader->source->arch;
    kernel->constants.places = &kernel->code;
    layout_init(&kernel->layout);
    reader->source->map = map;
    if (kernel_open(kernel, reader)) {
        settle_image(kernel, reader);
        kernel_find_tables(kernel, reader);
    }
    if (!kernel->module || reader->failed) {
        list->failed_recognitions -= reader->failed;
        forget(kernel, reader->source);
        return;
    }
    list->failed_recognitions = 0;
    list->kernel = &kernel->code;
    list->kernel_state = kernel;
    list->free_kernel = free_kernel;
    list->generation++;
}

static bool update(struct module_list *list, struct source *source, struct error *error)
{
    struct kernel *kernel = kernel_of(list);
    struct guest_reader reader = guest_reader_of(source, error);
    struct kernel_map map;
    if (!kernel && (!source->traits.reads_physically || !source->arch->kernel))
        return true;
    if (kernel && !list->current)
        constants_forget_code(&kernel->constants);
    else if (kernel && !source->map.borrows_root)
        return true;
    bool has_map = source->arch->kernel && find_map(&reader, &map);
    if (kernel && has_map && is_still_there(kernel, &reader, map)) {
        loadables_confirm(kernel, &reader);
    } else if (!reader.failed) {
        if (kernel)
            forget(kernel, source);
        if (has_map)
            recognise(list, &reader, map);
    }
    return !reader.failed;
}

const struct guest_kernel linux_kernel = {.update = update, .find_modules = loadables_find};
