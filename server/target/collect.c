/* Turns the walks of a stop into stacks that outlive it. */
#include "server/target/identify.h"
#include "server/target/internal.h"
#include "server/target/review.h"
#include "server/target/stacks.h"
#include "server/warnings.h"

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
        free(stack->registers);
        free(stack->name);
    }
    free(stacks->threads);
    json_decref(stacks->warnings);
    json_decref(stacks->source_map);
    free(stacks);
}

/* One frame more than is shown tells a stack that fits from one that goes on. */
static size_t frames_needed(const struct stacks *stacks)
{
    return stacks->start + stacks->max_frames + 1;
}

static void *copy_of(const void *items, size_t count, size_t size)
{
    void *copy = malloc((count + 1) * size);
    return copy && count ? memcpy(copy, items, count * size) : copy;
}

static bool copy_stack(struct target *target, const struct rsp_thread *thread,
                       const struct walk *walk, struct stacks *stacks)
{
    struct thread_stack *stack = &stacks->threads[stacks->count++];
    size_t count = walk->count < frames_needed(stacks) ? walk->count : frames_needed(stacks);
    stack->id = thread->id;
    stack->unstable =
        rsp_traits(target->stub.rsp)->stops_one_thread && thread->id != target->control.thread;
    stack->end = walk->end;
    if (!walk->ended)
        ending_set(&stack->end, END_UNREADABLE, "the link to the target failed");
    if ((thread->name && !(stack->name = strdup(thread->name))) ||
        !(stack->frames = copy_of(walk->frames, count, sizeof *walk->frames)) ||
        !(stack->causes = copy_of(walk->causes, walk->cause_count, sizeof *walk->causes)) ||
        (stacks->shows_registers &&
         !(stack->registers = copy_of(walk->registers, count, sizeof *walk->registers))))
        return false;
    const struct module *last = NULL;
    for (; stack->count < count; stack->count++) {
        const struct module *place = stack->frames[stack->count].module;
        const struct target_module *module = place ? module_retain(place) : NULL;
        if (module && place != last)
            warnings_append(stacks->warnings, module->warnings);
        last = place;
    }
    return true;
}

static bool is_entry_of(const struct target_module *module, const struct arch *arch, uint64_t pc)
{
    return module && module->image &&
           arch_wrap(arch, module->place.contents->entry + module->place.bias) == pc;
}

static void add_warnings(const struct target *target, struct stacks *stacks)
{
    const struct module_list *list = &target->modules;
    for (size_t i = 0; i < list->count; i++) {
        const struct target_module *module = list->modules[i];
        if (module == list->program || (module->open && !module->image))
            warnings_append(stacks->warnings, module->warnings);
    }
    files_warn(&list->files, stacks->warnings);
    const struct thread_stack *first = &stacks->threads[0];
    if (target->stop.reason == STOP_ATTACH && first->count > 0 &&
        (is_entry_of(list->program, stacks->arch, first->frames[0].pc) ||
         is_entry_of(list->interpreter, stacks->arch, first->frames[0].pc)))
        warn(stacks->warnings, "notStarted",
             "the program is at its first instruction; use --continue to run it until it crashes");
}

static bool copy_stacks(struct target *target, const struct rsp_thread *threads,
                        struct stacks *stacks)
{
    const struct walks *walks = &target->walks;
    if (!(stacks->threads = calloc(walks->count, sizeof *stacks->threads)))
        return false;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < walks->count; i++) {
            bool comes_first = threads[i].id == target->control.thread;
            if (walks->threads[i].wanted && comes_first == (pass == 0) &&
                !copy_stack(target, &threads[i], &walks->threads[i].walk, stacks))
                return false;
        }
    }
    add_warnings(target, stacks);
    return true;
}

static bool has_frames(const struct walks *walks)
{
    for (size_t i = 0; i < walks->count; i++) {
        if (walks->threads[i].wanted && walks->threads[i].walk.count > 0)
            return true;
    }
    return false;
}

/* A saved context is one stack, whatever the number of threads. */
static void choose_threads(struct target *target, const struct backtrace_options *options)
{
    struct walks *walks = &target->walks;
    int64_t only = options->thread ? *options->thread : walks->threads[0].thread;
    for (size_t i = 0; !options->thread && i < walks->count; i++)
        only = walks->threads[i].thread == target->control.thread ? target->control.thread : only;
    for (size_t i = 0; i < walks->count; i++)
        walks->threads[i].wanted =
            walks->threads[i].thread == only || (!options->thread && !options->from_count);
}

static bool collect(struct target *target, const struct backtrace_options *options,
                    struct stacks *stacks, struct error *error)
{
    struct walks *walks = &target->walks;
    const struct rsp_thread *threads;
    size_t count;
    if (!identify_byte_order(&target->stub, target->control.thread, error))
        return false;
    stacks->arch = target->stub.arch;
    bool walked = true;
    for (bool stand = false; walked && !stand;) {
        if (!walks_begin(target, options, error) ||
            (options->thread && !threads_check(target, *options->thread, error)) ||
            !stub_read_threads(&target->stub, &threads, &count, error))
            return false;
        choose_threads(target, options);
        walked = walks_advance(target, frames_needed(stacks), error) &&
                 walks_review(target, &stand, error);
    }
    if (!walked ||
        (options->registers && !walks_fetch_registers(target, frames_needed(stacks), error))) {
        if (error->kind == ERROR_CANCELLED || !has_frames(walks))
            return false;
        warn(stacks->warnings, error_kind_name(error->kind), "%s", error->message);
    }
    return copy_stacks(target, threads, stacks) || error_no_memory(error);
}

static struct stacks *new_stacks(const struct target *target,
                                 const struct backtrace_options *options, struct error *error)
{
    size_t max_frames = options->max_frames ? options->max_frames : DEFAULT_MAX_FRAMES;
    if (max_frames > FRAME_LIMIT || options->start > FRAME_LIMIT) {
        error_set(error, ERROR_LIMIT, "a stack is followed for at most %d frames; ask for fewer",
                  FRAME_LIMIT);
        return NULL;
    }
    struct stacks *stacks = calloc(1, sizeof *stacks);
    if (!stacks || !(stacks->warnings = json_array()) ||
        (target->source_map && !(stacks->source_map = json_deep_copy(target->source_map)))) {
        stacks_free(stacks);
        error_no_memory(error);
        return NULL;
    }
    stacks->arch = target->stub.arch;
    stacks->shows_registers = options->registers;
    stacks->omits_sp = options->omits_sp;
    stacks->start = options->start;
    stacks->max_frames = max_frames;
    return stacks;
}

struct stacks *target_collect(struct target *target, const struct backtrace_options *options,
                              struct error *error)
{
    struct stacks *stacks = new_stacks(target, options, error);
    if (!stacks)
        return NULL;
    bool held = control_hold(target, error);
    stacks->stop = target->stop;
    warnings_append(stacks->warnings, target->warnings);
    warnings_append(stacks->warnings, target->lasting_warnings);
    bool collected = held ? collect(target, options, stacks, error) : error->kind == ERROR_EXITED;
    if (held)
        control_let_go(target);
    if (collected)
        return stacks;
    stacks_free(stacks);
    return NULL;
}
