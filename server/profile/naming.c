#include "server/profile/naming.h"

#include "server/base/json.h"
#include "server/base/warnings.h"
#include "server/loop/task.h"
#include "server/profile/tally.h"
#include "server/stacks/stacks.h"

#include <stdio.h>
#include <stdlib.h>

/* So much work, and then the loop has a turn. */
enum { SITES_PER_BATCH = 512, STACKS_PER_TURN = 1024 };

/* What a site comes to: its frame, what is inlined there, and tail calls; outermost first. */
struct named_site {
    uint32_t *frames;
    size_t count;
};

struct naming {
    const struct samples *samples;
    const struct stacks *setting;
    struct profile *profile;
    struct named_site *named;  /* by the site's number */
    const struct site **order; /* by modules and address */
    struct thread_stack *batch;
    uint32_t *tasks; /* the frame of each, by its number */
};

/* Code with no symbol is lumped together by module, or every instruction would be a function. */
static json_t *name_of(const struct named_frame *frame)
{
    const struct named_code *code = frame->code;
    if (frame->cause)
        return frame->cause->name
                   ? json_sprintf("[%s %s]", role_name(code->role), frame->cause->name)
                   : json_sprintf("[%s]", role_name(code->role));
    char others[ALIASES_TEXT_SIZE];
    if (code->function && *code->function)
        return json_sprintf("%s%s", code->function, aliases_text(code, others));
    return code->module ? json_sprintf("[%s]", code->module) : json_address(code->pc);
}

static bool intern_frame(struct profile *profile, const struct named_frame *named, uint32_t *number)
{
    json_t *name = name_of(named);
    struct profile_frame frame = {.name = json_string_value(name),
                                  .kind = role_name(named->code->role),
                                  .module = named->code->module,
                                  .file = named->code->file,
                                  .guess = named->code->guess};
    bool interned = name && profile_intern(profile, &frame, number);
    json_decref(name);
    return interned;
}

static bool take_frames(struct naming *naming, const struct site *site,
                        const struct named_stack *stack)
{
    struct named_site *named = &naming->named[site - naming->samples->sites];
    size_t first = 0;
    if (site->frame_count > 1) { /* the callee has a site of its own */
        while (stack->frames[first].code->role == ROLE_INLINE)
            first++;
        first++;
    }
    if (!(named->frames = calloc(stack->count + 1, sizeof *named->frames)))
        return false;
    for (size_t i = stack->count; i-- > first;) {
        if (!intern_frame(naming->profile, &stack->frames[i], &named->frames[named->count++]))
            return false;
    }
    return true;
}

/* Each site is described as if it were a thread's whole stack. */
static bool name_batch(struct naming *naming, const struct site **sites, size_t count,
                       struct error *error)
{
    struct stacks stacks = *naming->setting;
    stacks.max_frames = FRAME_LIMIT;
    stacks.threads = naming->batch;
    for (stacks.count = 0; stacks.count < count; stacks.count++) {
        const struct site *site = sites[stacks.count];
        stacks.threads[stacks.count] = (struct thread_stack){.frames = (struct frame *)site->frames,
                                                             .count = site->frame_count,
                                                             .causes = site->cause};
    }
    struct backtrace *backtrace = stacks_name(&stacks, error);
    if (!backtrace)
        return false;
    bool named = true;
    for (size_t i = 0; named && i < count; i++)
        named = take_frames(naming, sites[i], &backtrace->threads[i]) || error_no_memory(error);
    warnings_append(&naming->profile->warnings, &backtrace->warnings);
    backtrace_free(backtrace);
    return named;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static const struct frame *own_frame(const struct site *site)
{
    return &site->frames[site->frame_count - 1];
}

static int compare_modules(const struct site *a, const struct site *b)
{
    int order = compare_numbers((uintptr_t)own_frame(a)->module, (uintptr_t)own_frame(b)->module);
    return order ? order
                 : compare_numbers((uintptr_t)a->frames[0].module, (uintptr_t)b->frames[0].module);
}

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = *(const struct site *const *)left;
    const struct site *b = *(const struct site *const *)right;
    int order = compare_modules(a, b);
    return order ? order : compare_numbers(own_frame(a)->pc, own_frame(b)->pc);
}

/* In one description an address has one meaning, but over time libraries take each other's place.
 * So a batch keeps to the same modules. */
static bool name_sites(struct naming *naming, struct error *error)
{
    const struct site **order = naming->order;
    size_t total = naming->samples->site_count;
    for (size_t i = 0; i < total; i++)
        order[i] = &naming->samples->sites[i];
    qsort(order, total, sizeof(const struct site *), compare_sites);
    for (size_t first = 0, end = 0; first < total; first = end) {
        while (end < total && end - first < SITES_PER_BATCH &&
               compare_modules(order[first], order[end]) == 0)
            end++;
        if (!name_batch(naming, order + first, end - first, error))
            return false;
    }
    return true;
}

/* A stack that was cut short must not pass for one that began there. */
static bool push_ending(struct profile *profile, enum end_reason reason)
{
    char name[64];
    uint32_t number;
    if (reason == END_OUTERMOST)
        return true;
    snprintf(name, sizeof name, "[cut short: %s]", end_reason_name(reason));
    return profile_intern(profile, &(struct profile_frame){.name = name, .kind = "cut"}, &number) &&
           profile_push(profile, number);
}

static bool name_tasks(const struct naming *naming)
{
    json_t *numbers = naming->samples->task_numbers;
    for (void *at = json_object_iter(numbers); at; at = json_object_iter_next(numbers, at)) {
        struct profile_frame frame = {.name = json_object_iter_key(at), .kind = "task"};
        if (!profile_intern(naming->profile, &frame, &naming->tasks[tally_count(at)]))
            return false;
    }
    return true;
}

static bool add_stack(const struct naming *naming, void *entry)
{
    uint32_t task = tally_key_at(entry, KEY_TASK);
    bool added = (!task || profile_push(naming->profile, naming->tasks[task])) &&
                 push_ending(naming->profile, (enum end_reason)tally_key_at(entry, KEY_END_REASON));
    for (size_t i = KEY_SITES; added && i < tally_key_length(entry); i++) {
        const struct named_site *named = &naming->named[tally_key_at(entry, i)];
        for (size_t j = 0; added && j < named->count; j++)
            added = profile_push(naming->profile, named->frames[j]);
    }
    return added && profile_close_stack(naming->profile, tally_count(entry));
}

static bool add_stacks(const struct naming *naming, struct error *error)
{
    json_t *counts = naming->samples->counts;
    size_t done = 0;
    for (void *entry = json_object_iter(counts); entry;
         entry = json_object_iter_next(counts, entry)) {
        if (!add_stack(naming, entry))
            return error_no_memory(error);
        if (++done % STACKS_PER_TURN == 0)
            task_yield();
    }
    return true;
}

bool samples_name(const struct samples *samples, const struct stacks *setting,
                  struct profile *profile, struct error *error)
{
    struct naming naming = {
        .samples = samples,
        .setting = setting,
        .profile = profile,
        .named = calloc(samples->site_count + 1, sizeof *naming.named),
        .order = calloc(samples->site_count + 1, sizeof(const struct site *)),
        .batch = calloc(SITES_PER_BATCH, sizeof *naming.batch),
        .tasks = calloc(json_object_size(samples->task_numbers) + 1, sizeof *naming.tasks),
    };
    warnings_append(&profile->warnings, &setting->warnings);
    bool named = naming.named && naming.order && naming.batch && naming.tasks && name_tasks(&naming)
                     ? name_sites(&naming, error) && add_stacks(&naming, error)
                     : error_no_memory(error);
    for (size_t i = 0; naming.named && i < samples->site_count; i++)
        free(naming.named[i].frames);
    free(naming.named);
    free(naming.order);
    free(naming.batch);
    free(naming.tasks);
    return named;
}
