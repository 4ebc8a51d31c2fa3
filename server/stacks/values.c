#include "server/stacks/values.h"

#include "server/base/utf8.h"
#include "server/loop/pool.h"
#include "server/values/inquiry.h"

#include <stdlib.h>

enum {
    VALUE_FRAME_LIMIT = 16384, /* of each thread */
    TEXT_BUDGET = 16 << 20,    /* past which only scalars are shown */
    MISSES_PER_ROUND = 2048,   /* so that what they wish for fits in the source's cache */
    IDLE_ROUND_LIMIT = 4096,
};

static const struct show_limits in_frames = {
    .depth = 4, .elements = 64, .string = 200, .length = 1000};
static const struct show_limits scalars = {.string = 16};

static const char unread[] = "it was not read";

/* A frame that has a function, as a backtrace counts them. */
struct errand {
    const struct named_code *code;
    size_t index; /* among the walk's frames */
    bool is_done;
    struct frame_values *values;
};

/* The errands of one thread. */
struct round {
    struct job *job;
    const struct thread_stack *stack;
    struct thread_walk *thread;
    struct errand *errands;
    size_t count;
};

struct job {
    struct walks *walks;
    struct backtrace *names;
    struct round *rounds;
    size_t round_count;
    struct arena scratch;
    struct attempt attempt;
    struct inquiry inquiry;
    void (*work)(struct round *round);
    size_t misses, finished; /* in this round, and in all */
    bool is_answered, inherits_catalog;

    /* For a backtrace. */
    const struct backtrace_options *options;
    struct shown_value *printed;
    /* For a list. */
    const struct value_request *request;
    struct value_list *list;
    struct error *error;
    bool is_listed;
};

static struct standpoint standpoint_of(struct job *job, const struct errand *errand)
{
    struct standpoint standpoint = {.site.scene = &job->inquiry.scene};
    if (!errand)
        return standpoint;
    const struct code_origin *origin = &errand->code->origin;
    struct site *site = &standpoint.site;
    const struct frame *frame = &site->scene->frames[errand->index];
    site->index = errand->index;
    site->module = origin->module;
    site->has_left = origin->has_left;
    standpoint.guess = errand->code->guess;
    if (origin->module)
        site->scope = catalog_scope(
            site->scene->catalog, module_of(origin->module)->image, origin->address, origin->twin,
            frame->exact || origin->has_left ? 0 : errand->code->file_address);
    if (site->scope && origin->depth < site->scope->depth)
        standpoint.level = &site->scope->levels[site->scope->depth - 1 - origin->depth];
    return standpoint;
}

/* Counts what the attempt has come to, and makes it fresh. */
static bool settle(struct job *job)
{
    bool is_done = !job->attempt.missed;
    ++*(is_done ? &job->finished : &job->misses);
    job->attempt.missed = false;
    return is_done;
}

static bool is_shown(const struct shown_value *value)
{
    return value->unavailable != unread;
}

static const struct value_list *
begin_list(struct inquiry *inquiry, const struct standpoint *standpoint, bool wants_arguments)
{
    const struct variables *level = standpoint->level;
    struct shown_value *next;
    size_t count = 0;
    for (size_t i = 0; i < level->count; i++)
        count += inquiry_lists(level, i, wants_arguments);
    const struct value_list *list = value_list_new(inquiry->arena, count, &next);
    for (size_t i = 0; list && i < level->count; i++) {
        if (inquiry_lists(level, i, wants_arguments))
            *next++ = (struct shown_value){.name = inquiry_keep(inquiry, level->items[i].name),
                                           .unavailable = unread,
                                           .guess = standpoint->guess};
    }
    return list;
}

static bool fill_list(struct job *job, const struct standpoint *standpoint, bool wants_arguments,
                      const struct value_list **list)
{
    struct inquiry *inquiry = &job->inquiry;
    const struct variables *level = standpoint->level;
    if (!*list && !(*list = begin_list(inquiry, standpoint, wants_arguments)))
        return true;
    struct shown_value *value = (struct shown_value *)(*list)->items;
    bool is_done = true;
    for (size_t i = 0; i < level->count; i++) {
        struct object object;
        if (!inquiry_lists(level, i, wants_arguments) || is_shown(value++))
            continue;
        inquiry_locate(inquiry, &standpoint->site, &level->items[i], &object);
        inquiry_show(inquiry, &object, inquiry->size < TEXT_BUDGET ? &in_frames : &scalars,
                     value - 1);
        is_done &= settle(job);
    }
    return is_done;
}

static void print(struct job *job, const char *expression, struct shown_value *value)
{
    struct inquiry *inquiry = &job->inquiry;
    struct standpoint standpoint = standpoint_of(job, NULL);
    struct value_path path;
    struct object object;
    struct error error;
    if (path_parse(&path, expression, &error) &&
        inquiry_evaluate(inquiry, &standpoint, &path, &object, &value->guess, &error))
        inquiry_show(inquiry, &object, &show_in_full, value);
    else if (!job->attempt.missed)
        value->unavailable = arena_text(inquiry->arena, error.message);
    settle(job);
}

/* From the outermost frame, so that the entry values of a recursion build on each other. */
static void fill_frames(struct round *round)
{
    struct job *job = round->job;
    const struct backtrace_options *options = job->options;
    for (size_t i = 0; round == job->rounds && i < options->print_count; i++) {
        if (!is_shown(&job->printed[i]))
            print(job, options->print[i], &job->printed[i]);
    }
    for (size_t i = round->count; i-- > 0 && job->misses < MISSES_PER_ROUND;) {
        struct errand *errand = &round->errands[i];
        if (errand->is_done)
            continue;
        struct standpoint standpoint = standpoint_of(job, errand);
        job->misses += job->attempt.missed;
        errand->is_done = !job->attempt.missed;
        job->attempt.missed = false;
        if (standpoint.level)
            errand->is_done &= fill_list(job, &standpoint, true, &errand->values->arguments);
        if (standpoint.level && options->locals)
            errand->is_done &= fill_list(job, &standpoint, false, &errand->values->locals);
    }
}

static void fill_listing(struct round *round)
{
    struct job *job = round->job;
    struct standpoint standpoint = standpoint_of(job, round->count ? round->errands : NULL);
    if (!job->attempt.missed)
        job->is_listed =
            inquiry_list(&job->inquiry, &standpoint, job->request, job->list, job->error);
    settle(job);
}

static void look(struct attempt *attempt, void *context)
{
    (void)attempt; /* the job has it */
    struct round *round = context;
    struct job *job = round->job;
    const struct walk *walk = &round->thread->walk;
    job->inquiry.scene =
        (struct scene){.attempt = &job->attempt,
                       .catalog = job->inquiry.scene.catalog,
                       .frames = round->stack->frames,
                       .registers = &walk->registers,
                       .count = round->stack->count,
                       .gap = round->stack->omission.count ? round->stack->omission.at : 0,
                       .kernel_start = round->thread->space ? job->walks->source->map.lowest : 0,
                       .context = &job->inquiry,
                       .home_of = inquiry_home_of};
    job->work(round);
}

static void answer(void *context)
{
    struct job *job = context;
    job->is_answered = catalog_answer(job->inquiry.scene.catalog);
}

/* What the debug information has said serves the next request too. */
static bool take_catalog(struct job *job)
{
    struct walks *walks = job->walks;
    job->inherits_catalog = walks->catalog &&
                            walks->catalog_generation == walks->modules->generation &&
                            catalog_resume(walks->catalog, &job->attempt);
    if (!job->inherits_catalog) {
        catalog_free(walks->catalog);
        walks->catalog = catalog_new(&job->attempt);
    }
    job->inquiry.scene.catalog = walks->catalog;
    return walks->catalog != NULL;
}

/* The target is asked last, when all that can be wished for has been. */
static bool serve(struct job *job, bool has_served, struct error *error)
{
    struct inquiry *inquiry = &job->inquiry;
    if (catalog_has_questions(inquiry->scene.catalog)) {
        pool_run(answer, job);
        /* Another's lack of memory since the last request may have spoilt it. */
        return job->is_answered || (job->inherits_catalog && take_catalog(job)) ||
               error_no_memory(error);
    }
    if (inquiry->wants_all_modules && !inquiry->has_all_modules)
        return inquiry->has_all_modules =
                   modules_open_all(job->walks->modules, job->walks->source, error);
    return has_served || source_fetch(job->walks->source, error);
}

static bool run(struct job *job, struct error *error)
{
    for (unsigned idle = 0; idle < IDLE_ROUND_LIMIT;) {
        size_t finished = job->finished;
        bool has_served = false;
        job->misses = 0;
        for (size_t i = 0; i < job->round_count && job->misses < MISSES_PER_ROUND; i++) {
            if (!walks_try(job->walks, job->rounds[i].thread, &job->attempt, look, &job->rounds[i],
                           &has_served, error))
                return false;
        }
        if (job->attempt.starved || job->inquiry.arena->failed)
            return error_no_memory(error);
        if (job->misses == 0)
            return true;
        if (!serve(job, has_served, error))
            return false;
        idle = job->finished == finished ? idle + 1 : 0;
    }
    return error_set(error, ERROR_LIMIT,
                     "a value takes too many steps to read; ask for a part of it");
}

/* They are in the walks' order, but for the first. */
static struct thread_walk *walk_of(struct walks *walks, const struct thread_stack *stack,
                                   size_t *next)
{
    for (size_t tried = 0; tried < walks->count; tried++) {
        struct thread_walk *thread = &walks->threads[(*next)++ % walks->count];
        if (thread->wanted && thread->id == stack->id)
            return thread;
    }
    return NULL;
}

/* Inlined calls and tail calls come before the frame that they belong to. */
static bool list_errands(struct job *job, const struct named_stack *named, size_t start,
                         struct round *round)
{
    size_t count = named->count > start ? named->count - start : 0;
    round->count = count < VALUE_FRAME_LIMIT ? count : VALUE_FRAME_LIMIT;
    round->errands = arena_array(&job->scratch, round->count + 1, sizeof *round->errands);
    for (size_t i = 0, index = 0; round->errands && i < start + round->count && i < named->count;
         i++) {
        const struct named_code *code = named->frames[i].code;
        if (i >= start)
            round->errands[i - start] = (struct errand){.code = code, .index = index};
        index += code->role != ROLE_INLINE && code->role != ROLE_TAIL_CALL;
    }
    return round->errands != NULL;
}

static void free_job(struct job *job)
{
    if (!job)
        return;
    job->walks->catalog_generation = job->walks->modules->generation;
    backtrace_free(job->names);
    arena_free(&job->scratch);
    free(job);
}

static bool list_rounds(struct job *job, const struct stacks *stacks, bool has_frames,
                        struct error *error)
{
    struct stacks whole = *stacks;
    whole.max_frames += whole.start;
    whole.start = 0;
    if (has_frames && !(job->names = stacks_name(&whole, error)))
        return false;
    size_t count = has_frames || stacks->count == 0 ? stacks->count : 1, next = 0;
    if (!(job->rounds = arena_array(&job->scratch, count + 1, sizeof *job->rounds)))
        return error_no_memory(error);
    for (; job->round_count < count; job->round_count++) {
        struct round *round = &job->rounds[job->round_count];
        const struct thread_stack *stack = &stacks->threads[job->round_count];
        *round =
            (struct round){.job = job, .stack = stack, .thread = walk_of(job->walks, stack, &next)};
        if (!round->thread)
            return error_set(error, ERROR_INTERNAL, "a stack has lost its walk");
        if (has_frames &&
            !list_errands(job, &job->names->threads[job->round_count], stacks->start, round))
            return error_no_memory(error);
    }
    return true;
}

static struct job *new_job(const struct stacks *stacks, struct walks *walks, bool has_frames,
                           struct arena *arena, struct error *error)
{
    struct job *job = calloc(1, sizeof *job);
    if (job)
        job->walks = walks;
    if (job && take_catalog(job)) {
        job->inquiry.source = walks->source;
        job->inquiry.modules = walks->modules;
        job->inquiry.arena = arena;
        if (list_rounds(job, stacks, has_frames, error) &&
            modules_place(walks->modules, walks->source, error))
            return job;
    } else {
        error_no_memory(error);
    }
    free_job(job);
    return NULL;
}

bool options_check_values(const struct backtrace_options *options, struct error *error)
{
    struct value_path path;
    if (options->print_count > VALUE_PAGE_LIMIT)
        return error_set(error, ERROR_LIMIT,
                         "at most %d expressions are printed at once; ask for fewer",
                         VALUE_PAGE_LIMIT);
    for (size_t i = 0; i < options->print_count; i++) {
        if (!path_parse(&path, options->print[i], error))
            return false;
    }
    return true;
}

static bool make_room(struct job *job, struct stacks *stacks)
{
    const struct backtrace_options *options = job->options;
    struct arena *arena = &stacks->values;
    for (size_t i = 0; i < job->round_count; i++) {
        struct round *round = &job->rounds[i];
        struct frame_values *values = arena_array(arena, round->count + 1, sizeof *values);
        if (!values)
            return false;
        stacks->threads[i].values = values;
        stacks->threads[i].value_count = round->count;
        for (size_t j = 0; j < round->count; j++)
            round->errands[j].values = &values[j];
        if (round->count == VALUE_FRAME_LIMIT)
            warn(&stacks->warnings, "limit", "only %d frames of a thread get their values",
                 VALUE_FRAME_LIMIT);
    }
    if (options->print_count)
        stacks->printed = value_list_new(arena, options->print_count, &job->printed);
    for (size_t i = 0; stacks->printed && i < options->print_count; i++)
        job->printed[i] = (struct shown_value){.name = arena_text(arena, options->print[i]),
                                               .unavailable = unread};
    return !arena->failed;
}

bool stacks_read_values(struct stacks *stacks, struct walks *walks,
                        const struct backtrace_options *options, struct error *error)
{
    if (!options_want_values(options))
        return true;
    struct job *job =
        new_job(stacks, walks, options->arguments || options->locals, &stacks->values, error);
    if (job) {
        job->options = options;
        job->work = fill_frames;
    }
    bool is_done = job && (make_room(job, stacks) ? run(job, error) : error_no_memory(error));
    free_job(job);
    if (!is_done && error->kind != ERROR_CANCELLED && !stacks->values.failed)
        warn(&stacks->warnings, error_kind_name(error->kind), "some values were not read: %s",
             error->message);
    return is_done || (error->kind != ERROR_CANCELLED && !stacks->values.failed);
}

bool stacks_list_values(const struct stacks *stacks, struct walks *walks,
                        const struct value_request *request, struct value_listing *listing,
                        struct error *error)
{
    struct job *job = new_job(stacks, walks, request->has_frame, &listing->arena, error);
    if (!job)
        return false;
    job->request = request;
    job->list = &listing->values;
    job->error = error;
    job->work = fill_listing;
    size_t depth = job->names ? job->names->threads->count : 0;
    bool is_done =
        request->has_frame && request->frame >= depth
            ? error_set(error, ERROR_INVALID_PARAMS, "there is no frame %zu; the stack has %zu",
                        request->frame, depth)
            : run(job, error) && job->is_listed;
    free_job(job);
    return is_done;
}
