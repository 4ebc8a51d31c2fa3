#include "unwind/debuginfo/names_state.h"

#include "unwind/elf/private.h"

#include <stdlib.h>

void names_state_free(struct names_state *state)
{
    if (!state)
        return;
    for (size_t i = 0; i < state->recent_count; i++)
        names_free(&state->recent[i].names);
    free(state->recent);
    free(state->recent_calls);
    units_free(&state->units);
    name_index_free(&state->by_name);
    debug_info_close(&state->info);
    free(state);
}

struct job {
    struct names_state *state;
    void (*work)(struct names_state *state, void *context);
    void *context;
};

static void run_job(void *context)
{
    const struct job *job = context;
    job->work(job->state, job->context);
}

/* A program may have a thousand small libraries. */
static void make_caches(struct names_state *state, const struct image *image)
{
    enum { FEW_SYMBOLS = 64, FEW = 31, MANY = 509 };
    size_t count = image->contents.symbol_count < FEW_SYMBOLS ? FEW : MANY;
    state->recent = calloc(count, sizeof *state->recent);
    state->recent_calls = calloc(count, sizeof *state->recent_calls);
    if (debug_info_allocated(&state->info, state->recent && state->recent_calls))
        state->recent_count = count;
}

static bool run_locked(struct image *image, struct job *job)
{
    if (!image->names) {
        image->names = calloc(1, sizeof *image->names);
        if (!image->names)
            return false;
        static atomic_uint editions;
        image->names->edition = ++editions;
        debug_info_open(&image->names->info, image);
        make_caches(image->names, image);
    }
    struct names_state *state = job->state = image->names;
    if (!state->info.out_of_memory)
        debug_info_run(&state->info, run_job, job);
    if (!state->info.out_of_memory)
        return true;
    names_state_free(state);
    image->names = NULL;
    return false;
}

bool names_state_run(struct image *image, void (*work)(struct names_state *state, void *context),
                     void *context)
{
    /* No name is better than one from another build. */
    if (!image_intact(image))
        return true;
    if (!image_prepare(image, PART_SYMBOLS))
        return false;
    pthread_mutex_lock(&image->names_lock);
    bool done = run_locked(image, &(struct job){.work = work, .context = context});
    pthread_mutex_unlock(&image->names_lock);
    return done;
}
