/* Turns the walks of a stop into stacks that outlive it. */
#include "server/base/warnings.h"
#include "server/stacks/review.h"
#include "server/stacks/roll.h"
#include "server/stacks/stacks.h"

#include <stdlib.h>
#include <string.h>

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    for (size_t i = 0; i < stacks->count; i++) {
        struct thread_stack *stack = &stacks->threads[i];
        for (size_t j = 0; j < stack->count; j++)
            module_release(module_of(stack->frames[j].module));
        free(stack->frames);
        free(stack->causes);
        free(stack->registers.bytes);
        free(stack->name);
        omission_free(&stack->omission);
    }
    bookmark_release(stacks->bookmark);
    free(stacks->threads);
    arena_free(&stacks->tasks);
    arena_free(&stacks->values);
    warnings_clear(&stacks->warnings);
    free(stacks->snapshot);
    json_decref(stacks->source_map);
    free(stacks);
}

/* One frame more than is shown tells a stack that fits from one that goes on. A value may rest
 * on what several callers have passed. */
static size_t frames_needed(const struct stacks *stacks)
{
    enum { BEYOND_VALUES = 32 };
    return stacks->start + stacks->max_frames + (stacks->shows_values ? BEYOND_VALUES : 1);
}

static void *copy_of(const void *items, size_t first, size_t count, size_t size)
{
    void *copy = malloc((count + 1) * size);
    return copy && count ? memcpy(copy, (const char *)items + first * size, count * size) : copy;
}

/* Gives the index of the first frame that the page needs. */
static size_t find_page(struct thread_walk *thread, struct stacks *stacks,
                        struct thread_stack *stack)
{
    if (stacks->start == 0 || stacks->count > 1 || stacks->shows_values ||
        !(stacks->bookmark = bookmark_share(&thread->bookmark)))
        return 0;
    struct stack_place place = stacks->bookmark->place;
    if (place.level <= stacks->start && place.index < thread->walk.count)
        stack->first = place;
    return stack->first.index - (stack->first.index > 0);
}

static bool copy_stack(struct walks *walks, struct thread_walk *thread, struct stacks *stacks)
{
    const struct walk *walk = &thread->walk;
    struct thread_stack *stack = &stacks->threads[stacks->count++];
    size_t first = find_page(thread, stacks, stack);
    size_t end = stack->first.index + frames_needed(stacks) - stack->first.level;
    size_t count = (walk->count < end ? walk->count : end) - first;
    stack->omission = thread->omission;
    thread->omission = (struct omission){0};
    stack->id = thread->id;
    stack->task = task_facts_copy(&stacks->tasks, thread->task ? &thread->task->facts : NULL);
    stack->unstable =
        walks->source->traits.stops_one_thread && thread->id != walks->source->stopped_thread;
    stack->end = walk->end;
    stack->registers.item_size = walk->registers.item_size;
    if (!walk->ended)
        ending_set(&stack->end, END_UNREADABLE, "the link to the target failed");
    if ((thread->name && !(stack->name = strdup(thread->name))) ||
        !(stack->frames = copy_of(walk->frames, first, count, sizeof *walk->frames)) ||
        !(stack->causes = copy_of(walk->causes, 0, walk->cause_count, sizeof *walk->causes)) ||
        (stacks->shows_registers &&
         !(stack->registers.bytes =
               copy_of(walk->registers.bytes, first, count, walk->registers.item_size))))
        return false;
    const struct module *last = NULL;
    for (; stack->count < count; stack->count++) {
        const struct module *place = stack->frames[stack->count].module;
        const struct target_module *module = place ? module_retain(place) : NULL;
        if (module && place != last)
            warnings_append(&stacks->warnings, &module->warnings);
        last = place;
    }
    return true;
}

static bool is_entry_of(const struct target_module *module, const struct arch *arch, uint64_t pc)
{
    return module && module->image &&
           arch_wrap(arch, module->place.contents->entry + module->place.bias) == pc;
}

static void add_warnings_of(const struct module_list *list, struct stacks *stacks)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct target_module *module = list->modules[i];
        if (module == list->program || (module->open && !module->image))
            warnings_append(&stacks->warnings, &module->warnings);
    }
}

static void add_warnings(const struct walks *walks, struct stacks *stacks)
{
    const struct module_list *list = walks->modules;
    add_warnings_of(list, stacks);
    for (size_t i = 0; i < walks->count; i++) {
        if (walks->threads[i].wanted && walks->threads[i].space)
            add_warnings_of(&walks->threads[i].space->modules, stacks);
    }
    bool has_program = list->program && walks->source->traits.is_process;
    files_warn(&list->files, has_program ? list->program->image : NULL, &stacks->warnings);
    warnings_append(&stacks->warnings, &walks->census.warnings);
    const struct thread_stack *first = &stacks->threads[0];
    if (walks->source->stop.reason == STOP_ATTACH && first->count > 0 && first->first.index == 0 &&
        (is_entry_of(list->program, stacks->arch, first->frames[0].pc) ||
         is_entry_of(list->interpreter, stacks->arch, first->frames[0].pc)))
        warn(&stacks->warnings, "notStarted",
             "the program is at its first instruction; use --continue to run it until it crashes");
}

static bool copy_stacks(struct walks *walks, struct stacks *stacks)
{
    size_t count = 0;
    for (size_t i = 0; i < walks->count; i++)
        count += walks->threads[i].wanted;
    if (!(stacks->threads = calloc(count + 1, sizeof *stacks->threads)))
        return false;
    /* Some waits show only in the stacks. */
    if (walks->census.lists_all && walks->census.count > 0)
        census_find_deadlocks(&walks->census);
    struct thread_walk *stopped = roll_stopped_thread(walks);
    if (stopped && stopped->wanted && !copy_stack(walks, stopped, stacks))
        return false;
    for (size_t i = 0; i < walks->count; i++) {
        struct thread_walk *thread = &walks->threads[i];
        if (thread->wanted && thread != stopped && !copy_stack(walks, thread, stacks))
            return false;
    }
    stacks->log = log_lines_copy(&stacks->tasks, walks->census.log);
    stacks->deadlocks = deadlocks_copy(&stacks->tasks, walks->census.deadlocks);
    add_warnings(walks, stacks);
    return !stacks->tasks.failed && !walks->census.arena.failed;
}

static bool has_frames(const struct walks *walks)
{
    for (size_t i = 0; i < walks->count; i++) {
        if (walks->threads[i].wanted && walks->threads[i].walk.count > 0)
            return true;
    }
    return false;
}

static bool explain_fault(struct stacks *stacks, struct walks *walks,
                          const struct backtrace_options *options, struct error *error)
{
    if (!fault_explain(walks, &stacks->fault, error))
        return false;
    stacks->follows_overflow = stacks->fault.has_overflowed && options->follows_overflow &&
                               !options->max_frames && !options->start;
    return !stacks->follows_overflow || omission_walk_on(walks, roll_stopped_thread(walks), error);
}

bool stacks_collect(struct stacks *stacks, struct walks *walks,
                    const struct backtrace_options *options, struct error *error)
{
    if (!source_follow_byte_order(walks->source, error))
        return false;
    stacks->arch = walks->source->arch;
    fault_anticipate(walks->source);
    bool walked = true;
    for (bool stand = false; walked && !stand;) {
        if (!walks_begin(walks, options, error) || !roll_choose(walks, options, error))
            return false;
        walked = walks_advance(walks, frames_needed(stacks), error) &&
                 explain_fault(stacks, walks, options, error) && walks_review(walks, &stand, error);
    }
    if (!walked ||
        (options->registers && !walks_fetch_registers(walks, frames_needed(stacks), error))) {
        if (error->kind == ERROR_CANCELLED || !has_frames(walks))
            return false;
        warn(&stacks->warnings, error_kind_name(error->kind), "%s", error->message);
    }
    return copy_stacks(walks, stacks) || error_no_memory(error);
}

struct stacks *stacks_new(const struct walks *walks, const struct backtrace_options *options,
                          struct error *error)
{
    size_t max_frames = options->max_frames ? options->max_frames : DEFAULT_MAX_FRAMES;
    if (max_frames > FRAME_LIMIT || options->start > FRAME_LIMIT) {
        error_set(error, ERROR_LIMIT, "a stack is followed for at most %d frames; ask for fewer",
                  FRAME_LIMIT);
        return NULL;
    }
    const json_t *source_map = walks->modules->files.source_map;
    struct stacks *stacks = calloc(1, sizeof *stacks);
    if (!stacks || (source_map && !(stacks->source_map = json_deep_copy(source_map)))) {
        stacks_free(stacks);
        error_no_memory(error);
        return NULL;
    }
    stacks->arch = walks->source->arch;
    stacks->shows_registers = options->registers;
    stacks->shows_values = options_want_values(options);
    stacks->is_from_context = options->from_count > 0;
    stacks->start = options->start;
    stacks->max_frames = max_frames;
    return stacks;
}

void stacks_note_stop(struct stacks *stacks, const struct source *source)
{
    stacks->stop = source->stop;
    warnings_append(&stacks->warnings, &source->warnings);
    warnings_append(&stacks->warnings, &source->lasting_warnings);
}
