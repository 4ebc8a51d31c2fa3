#include "server/modules/module.h"

#include "server/base/path.h"
#include "server/base/warnings.h"
#include "server/loop/pool.h"
#include "server/loop/task.h"
#include "unwind/attempt.h"
#include "unwind/debuginfo/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct target_module *module_new(const char *target_path, uint64_t bias)
{
    struct target_module *module = calloc(1, sizeof *module);
    if (!module)
        return NULL;
    module->references = 1;
    module->place.bias = bias;
    module->target_path = strdup(target_path);
    if (module->target_path)
        return module;
    module_release(module);
    return NULL;
}

struct target_module *module_retain(const struct module *place)
{
    struct target_module *module = module_of(place);
    module->references++;
    return module;
}

void module_release(struct target_module *module)
{
    if (!module || --module->references > 0)
        return;
    for (size_t i = 0; module->residents && i < image_info(module->image)->overlay_count; i++)
        module_release(module->residents[i].module);
    free(module->residents);
    free(module->audited.starts);
    image_release(module->image);
    warnings_clear(&module->warnings);
    free(module->target_path);
    free(module->rejected_path);
    free(module);
}

bool module_holds(const struct target_module *module, uint64_t address)
{
    const struct module *place = &module->place;
    /* Firmware spreads over flash and RAM, with other images in between. */
    return address - place->start < place->end - place->start &&
           contents_segment_at(place->contents,
                               module_address_in_file(module, module->image, address));
}

bool module_read_constant(const struct target_module *module, uint64_t address, void *bytes,
                          size_t size)
{
    return contents_read_constant(module->place.contents,
                                  module_address_in_file(module, module->image, address), bytes,
                                  size);
}

void module_adopt(struct target_module *module, const struct arch *arch, struct image *image)
{
    module->open = true;
    module->image = image;
    if (!image)
        return;
    const struct image_info *info = image_info(image);
    module->is_identified |= !info->path;
    module->place.contents = image_contents(image);
    module->place.start = arch_wrap(arch, info->start + module->place.bias);
    module->place.end = module->place.start + (info->end - info->start);
}

struct preparation {
    struct image *image;
    unsigned parts;
    bool done;
};

static void prepare(void *argument)
{
    struct preparation *job = argument;
    job->done = image_prepare(job->image, job->parts);
}

bool image_prepare_in_pool(struct image *image, unsigned parts, struct error *error)
{
    struct preparation job = {image, parts, contents_ready(image_contents(image), parts)};
    if (!job.done)
        pool_run(prepare, &job);
    return job.done || error_no_memory(error);
}

/* What fails here is tried again by whoever needs it. */
static void rehearse(void *image)
{
    uint64_t address;
    struct names names;
    if (image_prepare(image, PART_TABLES | PART_SYMBOLS) &&
        image_find_symbol(image, "main", &address) && names_find(image, address, &names))
        names_free(&names);
}

static void rehearse_in_pool(void *image)
{
    task_sleep(0.001); /* starting a worker would hold up whatever its caller does next */
    pool_run(rehearse, image);
    image_release(image);
}

void image_prepare_meanwhile(struct image *image)
{
    if (task_spawn(rehearse_in_pool, image))
        image_retain(image);
}

bool module_symbol_at(const struct module *place, const struct arch *arch, uint64_t address,
                      const struct symbol **symbol, struct error *error)
{
    if (!image_prepare_in_pool(module_of(place)->image, PART_SYMBOLS, error))
        return false;
    *symbol = contents_symbol_at(place->contents, module_file_address(arch, place, address));
    return true;
}

struct symbol_search {
    struct image *image;
    const char *name;
    uint64_t address;
    bool found;
};

static void find_symbol(void *argument)
{
    struct symbol_search *job = argument;
    job->found = image_find_symbol(job->image, job->name, &job->address);
}

uint64_t module_find_symbol(const struct target_module *module, const struct arch *arch,
                            const char *name)
{
    struct symbol_search job = {.image = module->image, .name = name};
    if (job.image)
        pool_run(find_symbol, &job);
    return job.found ? arch_wrap(arch, job.address + module->place.bias) : 0;
}

void module_note_damage(struct target_module *module, const struct damage *damage)
{
    const char *path = image_info(module->image)->path;
    char lead[1024];
    snprintf(lead, sizeof lead, "%s: %s ", path ? path : module->target_path, damage->section);
    for (size_t i = 0; i < module->warnings.count; i++) {
        if (strncmp(module->warnings.items[i].message, lead, strlen(lead)) == 0)
            return;
    }
    warn(&module->warnings, "badTable",
         "%scannot be used at offset 0x%" PRIx64 ": %s; other methods stand in for it", lead,
         damage->offset, damage->problem);
}

const char *module_name(const struct target_module *module)
{
    return path_base_name(module->target_path);
}
