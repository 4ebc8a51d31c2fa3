#include "server/profile/profile.h"

#include "server/base/json.h"
#include "server/base/json_writer.h"
#include "server/base/utf8.h"
#include "server/base/warnings.h"
#include "server/profile/tally.h"
#include "unwind/array.h"

#include <math.h>
#include <stdlib.h>

static const char distorted[] = "distorted";

double profile_halted_share(const struct profile_totals *totals)
{
    return totals->seconds > 0 ? totals->halted_seconds / totals->seconds : 0;
}

static bool is_halted_much(const struct profile_totals *totals)
{
    return profile_halted_share(totals) > 0.2;
}

bool profile_is_distorted(const struct profile_totals *totals)
{
    return is_halted_much(totals) || totals->is_uneven || totals->is_retranslated;
}

void profile_warn_of_distortion(const struct profile_totals *totals, struct warnings *warnings)
{
    if (is_halted_much(totals))
        warn(warnings, distorted,
             "the target was halted %.0f%% of the time, so waits for a clock or a peer seem "
             "shorter than they are; lower the rate, or sample for longer",
             100 * profile_halted_share(totals));
    if (totals->is_uneven)
        warn(warnings, distorted,
             "some stretches of time got no samples, since large files were opened or the host was "
             "busy; sample for longer");
    if (totals->is_retranslated)
        warn(warnings, distorted,
             "QEMU's stub throws the translated code away at each sample, which slows the program "
             "beyond the time halted and gives code that runs once too much weight; without "
             "--stub, on a host that allows ptrace, it is kept");
}

bool profile_init(struct profile *profile)
{
    *profile = (struct profile){.frame_numbers = json_object(), .stacks = json_object()};
    return profile->frame_numbers && profile->stacks;
}

void profile_free(struct profile *profile)
{
    free(profile->frames);
    arena_free(&profile->texts);
    json_decref(profile->frame_numbers);
    json_decref(profile->stacks);
    warnings_clear(&profile->warnings);
    free(profile->path);
    *profile = (struct profile){0};
}

static json_t *frame_to_json(const struct profile_frame *frame)
{
    json_t *object = json_object();
    return json_finish(object, json_put_text(object, "name", frame->name) &&
                                   json_put_text(object, "kind", frame->kind) &&
                                   json_put_text(object, "module", frame->module) &&
                                   json_put_text(object, "file", frame->file) &&
                                   (!frame->guess || json_put(object, "guess", json_true())));
}

static struct profile_frame frame_from_json(const json_t *object)
{
    return (struct profile_frame){
        .name = json_text_at(object, "name"),
        .kind = json_text_at(object, "kind"),
        .module = json_text_at(object, "module"),
        .file = json_text_at(object, "file"),
        .guess = json_is_true(json_object_get(object, "guess")),
    };
}

static bool add_frame(struct profile *profile, const struct profile_frame *frame)
{
    struct profile_frame *frames = array_with_room(profile->frames, profile->frame_count,
                                                   &profile->frame_capacity, sizeof *frames);
    if (!frames)
        return false;
    profile->frames = frames;
    frames[profile->frame_count] = (struct profile_frame){
        .name = arena_text(&profile->texts, frame->name),
        .kind = arena_text(&profile->texts, frame->kind),
        .module = arena_text(&profile->texts, frame->module),
        .file = arena_text(&profile->texts, frame->file),
        .guess = frame->guess,
    };
    profile->frame_count += !profile->texts.failed;
    return !profile->texts.failed;
}

bool profile_intern(struct profile *profile, const struct profile_frame *frame, uint32_t *number)
{
    json_t *object = frame_to_json(frame);
    char *key = object ? json_write(object, 0) : NULL;
    const json_t *known = key ? json_object_get(profile->frame_numbers, key) : NULL;
    *number = (uint32_t)(known ? (size_t)json_integer_value(known) : profile->frame_count);
    bool found = known || (key && add_frame(profile, frame) &&
                           tally_add(profile->frame_numbers, key, strlen(key), *number));
    free(key);
    json_decref(object);
    return found;
}

bool profile_push(struct profile *profile, uint32_t frame)
{
    uint32_t *path =
        array_with_room(profile->path, profile->path_length, &profile->path_capacity, sizeof *path);
    if (!path)
        return false;
    profile->path = path;
    profile->path[profile->path_length++] = frame;
    return true;
}

bool profile_close_stack(struct profile *profile, json_int_t weight)
{
    size_t size = profile->path_length * sizeof *profile->path;
    profile->path_length = 0;
    if (!tally_add(profile->stacks, profile->path, size, weight))
        return false;
    profile->stack_total += (uint64_t)weight;
    return true;
}

json_int_t profile_weight(double period)
{
    return llround(fmin(fmax(period * 1e6, 1), 1e8));
}

/* What one stack loses by rounding, the next gets. */
void profile_settle(struct profile *profile)
{
    double scale = (double)profile->stacks_seen / (double)profile->stack_total, weight = 0;
    profile->stack_total = 0;
    for (void *entry = json_object_iter(profile->stacks), *next; entry; entry = next) {
        next = json_object_iter_next(profile->stacks, entry);
        weight += (double)tally_count(entry);
        json_int_t count = llround(weight * scale) - (json_int_t)profile->stack_total;
        profile->stack_total += (uint64_t)count;
        json_integer_set(json_object_iter_value(entry), count);
        if (count == 0)
            json_object_deln(profile->stacks, json_object_iter_key(entry),
                             json_object_iter_key_len(entry));
    }
}

static json_t *stack_to_json(void *entry)
{
    json_t *frames = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < tally_key_length(entry); i++)
        complete = json_push(frames, json_integer(tally_key_at(entry, i)));
    json_t *stack = json_wrap("frames", json_finish(frames, complete));
    return json_finish(stack, json_put(stack, "count", json_integer(tally_count(entry))));
}

static json_t *stacks_to_json(json_t *stacks)
{
    json_t *list = json_array();
    bool complete = true;
    for (void *entry = json_object_iter(stacks); complete && entry;
         entry = json_object_iter_next(stacks, entry))
        complete = json_push(list, stack_to_json(entry));
    return json_finish(list, complete);
}

static json_t *frames_to_json(const struct profile *profile)
{
    json_t *list = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < profile->frame_count; i++)
        complete = json_push(list, frame_to_json(&profile->frames[i]));
    return json_finish(list, complete);
}

json_t *profile_to_json(const struct profile *profile)
{
    const struct profile_totals *totals = &profile->totals;
    json_t *result =
        json_pack("{sI sf sf sf sf}", "samples", (json_int_t)totals->samples, "durationMs",
                  totals->seconds * 1e3, "haltedMs", totals->halted_seconds * 1e3, "samplingMs",
                  totals->sampling_seconds * 1e3, "periodMs",
                  totals->samples ? totals->period_seconds * 1e3 / (double)totals->samples : 0.0);
    return json_finish(result, json_put(result, "warnings", warnings_to_json(&profile->warnings)) &&
                                   json_put(result, "frames", frames_to_json(profile)) &&
                                   json_put(result, "stacks", stacks_to_json(profile->stacks)));
}

static bool refuse(struct error *error)
{
    return error_set(error, ERROR_PROTOCOL,
                     "the server's profile makes no sense; check that it is this version of "
                     "farstack");
}

static bool merge_frames(struct profile *profile, const json_t *frames, uint32_t *numbers,
                         struct error *error)
{
    for (size_t i = 0; i < json_array_size(frames); i++) {
        struct profile_frame frame = frame_from_json(json_array_get(frames, i));
        if (!frame.name || !frame.kind)
            return refuse(error);
        if (!profile_intern(profile, &frame, &numbers[i]))
            return error_no_memory(error);
    }
    return true;
}

static bool merge_stack(struct profile *profile, const json_t *stack, const uint32_t *numbers,
                        size_t frame_count, json_int_t weight, struct error *error)
{
    const json_t *frames = json_object_get(stack, "frames");
    json_int_t count = json_integer_value(json_object_get(stack, "count"));
    if (count < 1 || count > UINT32_MAX || profile->stack_total > INT64_MAX / 2 ||
        json_array_size(frames) == 0)
        return refuse(error);
    for (size_t i = 0; i < json_array_size(frames); i++) {
        uint64_t index = (uint64_t)json_integer_value(json_array_get(frames, i));
        if (index >= frame_count)
            return refuse(error);
        if (!profile_push(profile, numbers[index]))
            return error_no_memory(error);
    }
    profile->stacks_seen += (uint64_t)count;
    return profile_close_stack(profile, count * weight) || error_no_memory(error);
}

static void merge_warnings(struct profile *profile, const json_t *result)
{
    struct warnings all = {0};
    warnings_from_reply(&all, result);
    for (size_t i = 0; i < all.count; i++) {
        if (strcmp(all.items[i].kind, distorted) != 0)
            warn(&profile->warnings, all.items[i].kind, "%s", all.items[i].message);
    }
    warnings_clear(&all);
}

bool profile_merge(struct profile *profile, json_t *result, struct error *error)
{
    json_t *frames, *stacks;
    json_int_t samples;
    double duration, halted, sampling;
    if (json_unpack(result, "{sI sF sF sF so so}", "samples", &samples, "durationMs", &duration,
                    "haltedMs", &halted, "samplingMs", &sampling, "frames", &frames, "stacks",
                    &stacks) != 0)
        return refuse(error);
    size_t frame_count = json_array_size(frames);
    uint32_t *numbers = calloc(frame_count + 1, sizeof *numbers);
    if (!numbers)
        return error_no_memory(error);
    json_int_t weight =
        profile_weight(json_number_value(json_object_get(result, "periodMs")) / 1e3);
    bool merged = merge_frames(profile, frames, numbers, error);
    for (size_t i = 0; merged && i < json_array_size(stacks); i++)
        merged =
            merge_stack(profile, json_array_get(stacks, i), numbers, frame_count, weight, error);
    free(numbers);
    merge_warnings(profile, result);
    profile->totals.samples += (uint64_t)samples;
    profile->totals.seconds += duration / 1e3;
    profile->totals.halted_seconds += halted / 1e3;
    profile->totals.sampling_seconds += sampling / 1e3;
    return merged;
}
