#include "server/profile/samples.h"

#include "server/modules/module.h"
#include "server/profile/tally.h"
#include "unwind/array.h"

#include <stdlib.h>
#include <string.h>

/* What makes two frames the same. A module may be opened anew at each stop, but its image lasts.
 * There is no padding, so the bytes can be a key. */
struct identity {
    uint64_t pc, image, bias, traits;
};

struct site_key {
    struct identity own, callee;
    char cause[sizeof((struct cause){0}).name];
};

bool samples_init(struct samples *samples, size_t max_frames)
{
    *samples = (struct samples){.site_numbers = json_object(),
                                .task_numbers = json_object(),
                                .counts = json_object(),
                                .key = calloc(KEY_SITES + max_frames, sizeof *samples->key),
                                .max_frames = max_frames};
    return samples->site_numbers && samples->task_numbers && samples->counts && samples->key;
}

void samples_free(struct samples *samples)
{
    for (const struct site *site = samples->sites; samples->site_count--; site++) {
        for (size_t i = 0; i < site->frame_count; i++)
            module_release(module_of(site->frames[i].module));
        free(site->cause);
    }
    free(samples->sites);
    free(samples->key);
    json_decref(samples->site_numbers);
    json_decref(samples->task_numbers);
    json_decref(samples->counts);
    *samples = (struct samples){0};
}

static struct identity identity_of(const struct frame *frame)
{
    const struct module *module = frame->module;
    return (struct identity){
        .pc = frame->pc,
        .image = module ? (uintptr_t)module_of(module)->image : 0,
        .bias = module ? module->bias : 0,
        .traits = 8U * frame->kind + 4U * frame->exact + 2U * frame->guess + 1,
    };
}

static bool add_site(struct samples *samples, const struct frame *first, const struct frame *own,
                     const struct site_key *key)
{
    struct site *sites = array_with_room(samples->sites, samples->site_count,
                                         &samples->site_capacity, sizeof *sites);
    if (!sites)
        return false;
    samples->sites = sites;
    struct site site = {0};
    if (own->kind != FRAME_CALL && !(site.cause = calloc(1, sizeof *site.cause)))
        return false;
    if (site.cause)
        memcpy(site.cause->name, key->cause, sizeof key->cause);
    for (const struct frame *frame = first; frame <= own; frame++) {
        struct frame *copy = &site.frames[site.frame_count++];
        *copy = *frame;
        copy->cause = 0;
        copy->has_sp = false;
        if (copy->module)
            module_retain(copy->module);
    }
    samples->sites[samples->site_count++] = site;
    return true;
}

static bool find_site(struct samples *samples, const struct walk *walk, size_t index,
                      uint32_t *number)
{
    const struct frame *own = &walk->frames[index], *first = own;
    struct site_key key = {.own = identity_of(own)};
    if (own->kind != FRAME_CALL) {
        const char *cause = walk->causes[own->cause].name;
        memcpy(key.cause, cause, strnlen(cause, sizeof key.cause - 1));
    } else if (index > 0 && own[-1].kind == FRAME_CALL) {
        key.callee = identity_of(--first);
    }
    const json_t *known = json_object_getn(samples->site_numbers, (const char *)&key, sizeof key);
    *number = (uint32_t)(known ? (size_t)json_integer_value(known) : samples->site_count);
    return known || (add_site(samples, first, own, &key) &&
                     tally_add(samples->site_numbers, &key, sizeof key, *number));
}

static bool find_task(struct samples *samples, const char *name, uint32_t *number)
{
    const json_t *known = name ? json_object_get(samples->task_numbers, name) : NULL;
    *number = (uint32_t)json_integer_value(known);
    if (known || !name)
        return true;
    *number = (uint32_t)json_object_size(samples->task_numbers) + 1;
    return tally_add(samples->task_numbers, name, strlen(name), *number);
}

json_t *samples_add(struct samples *samples, const struct walk *walk, const char *task,
                    json_int_t weight)
{
    bool fits = walk->count <= samples->max_frames;
    size_t count = fits ? walk->count : samples->max_frames;
    samples->key[KEY_END_REASON] = fits ? walk->end.reason : END_LIMIT;
    for (size_t i = 0; i < count; i++) {
        if (!find_site(samples, walk, i, &samples->key[KEY_SITES + count - 1 - i]))
            return NULL;
    }
    size_t size = (KEY_SITES + count) * sizeof *samples->key;
    return find_task(samples, task, &samples->key[KEY_TASK]) &&
                   tally_add(samples->counts, samples->key, size, weight)
               ? json_object_getn(samples->counts, (const char *)samples->key, size)
               : NULL;
}
