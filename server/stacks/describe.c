/* Names the frames of collected stacks. */
#include "server/base/warnings.h"
#include "server/loop/pool.h"
#include "server/modules/module.h"
#include "server/stacks/result.h"
#include "server/stacks/stacks.h"
#include "unwind/array.h"
#include "unwind/attempt.h"
#include "unwind/debuginfo/outline.h"
#include "unwind/debuginfo/tail_calls.h"

#include <stdlib.h>

struct description {
    const struct stacks *stacks;
    struct backtrace *backtrace;
    /* What each distinct frame comes to: a run of codes, innermost first, and then NULL. */
    const struct named_code **codes;
    size_t code_count, code_capacity;
    json_t *runs;                  /* where each begins, by `struct key` */
    struct stack_place page_start; /* of the first thread */
};

static const char *keep(const struct description *description, const char *text)
{
    return arena_text(&description->backtrace->arena, text);
}

static bool append(struct description *description, const struct named_code *code)
{
    const struct named_code **codes =
        array_with_room(description->codes, description->code_count, &description->code_capacity,
                        sizeof(const struct named_code *));
    if (!codes)
        return false;
    description->codes = codes;
    codes[description->code_count++] = code;
    return true;
}

/* It has no names yet. NULL when out of memory. */
static struct named_code *add_code(struct description *description, const struct frame *frame,
                                   enum frame_role role)
{
    struct named_code *code = backtrace_add_code(description->backtrace);
    if (!code || !append(description, code))
        return NULL;
    code->pc = frame->pc;
    code->role = role;
    code->method = frame->method;
    code->guess = frame->guess;
    code->has_sp = frame->has_sp;
    if (frame->module) {
        code->module = keep(description, module_name(module_of(frame->module)));
        code->file_address =
            module_file_address(description->stacks->arch, frame->module, frame->pc);
    }
    return code;
}

static void set_names(const struct description *description, struct named_code *code,
                      const struct symbol *symbol, const struct place *place)
{
    char mapped[MAPPED_PATH_SIZE];
    code->function = keep(description, place->function);
    code->file =
        keep(description, source_map_apply(description->stacks->source_map, place->file, mapped));
    code->line = place->line;
    code->column = place->column;
    if (symbol) {
        code->symbol = keep(description, symbol->name);
        code->offset = code->file_address - symbol->address;
    }
}

static void set_aliases(const struct description *description, struct named_code *code,
                        const struct names *names)
{
    code->aliases =
        arena_array(&description->backtrace->arena, names->alias_count, sizeof *code->aliases);
    for (; code->aliases && code->alias_count < names->alias_count; code->alias_count++)
        code->aliases[code->alias_count] = keep(description, names->aliases[code->alias_count]);
}

/* Only the frame that has stopped at a statement has one. */
static struct statement_view view_for(const struct stacks *stacks, const struct frame *frame)
{
    bool is_stopped = stacks->count && frame == stacks->threads->frames && frame->exact &&
                      stacks->threads->id == stacks->stop.thread && !stacks->is_from_context;
    return is_stopped ? stacks->stop.view : (struct statement_view){0};
}

/* A return address that no call has left. Nothing there has run, so nothing inlined is under way.
 */
static bool is_planted(const struct frame *frame)
{
    return frame->exact && frame->method != METHOD_REGISTERS && frame->method != METHOD_SIGNAL &&
           frame->method != METHOD_EXCEPTION;
}

/* `address` lies in the instruction that the frame stands for. */
static bool add_named_codes(struct description *description, const struct frame *frame,
                            uint64_t address, const char *twin, enum frame_role role)
{
    const struct arch *arch = description->stacks->arch;
    struct image *image = module_of(frame->module)->image;
    struct names names;
    uint64_t in_file = module_file_address(arch, frame->module, address);
    if (!names_find_as(image, in_file, twin, &names))
        return false;
    struct statement_view view = view_for(description->stacks, frame);
    bool complete =
        !view.line ||
        outline_rename(image, in_file, view.hidden_calls,
                       (struct line_position){view.file, view.line, view.column}, &names);
    size_t first =
        role == ROLE_CALL && is_planted(frame) && names.symbol &&
                names.symbol->address == module_file_address(arch, frame->module, frame->pc)
            ? names.place_count - 1
            : 0;
    for (size_t i = first; complete && i < names.place_count; i++) {
        bool is_inlined = i + 1 < names.place_count;
        struct named_code *code = add_code(description, frame, is_inlined ? ROLE_INLINE : role);
        if (code)
            set_names(description, code, names.symbol, &names.places[i]);
        if (code)
            code->origin = (struct code_origin){
                frame->module, module_file_address(arch, frame->module, address), twin,
                names.place_count - 1 - i, role == ROLE_TAIL_CALL};
        if (code && !is_inlined)
            set_aliases(description, code, &names);
        complete = code != NULL;
    }
    names_free(&names);
    const char *warning;
    for (size_t i = 0; (warning = image_warning(image, i)); i++)
        warn(&description->backtrace->warnings, "badFile", "%s", warning);
    return complete;
}

/* What a run is looked up by. It has no padding. */
struct key {
    uint64_t pc, callee; /* for the tail calls between two frames, the callee's address */
    uint64_t twin, module, callee_module; /* addresses repeat from one space to another */
    uint32_t is_between, kind, method;
    uint8_t exact, guess, has_sp, has_view;
};

static struct key key_of(const struct frame *frame, const char *twin)
{
    return (struct key){.pc = frame->pc,
                        .twin = (uintptr_t)twin,
                        .module = (uintptr_t)frame->module,
                        .kind = frame->kind,
                        .method = frame->method,
                        .exact = frame->exact,
                        .guess = frame->guess,
                        .has_sp = frame->has_sp};
}

/* A run is borrowed until the next is made. NULL if there is none yet. */
static const struct named_code **recall(const struct description *description,
                                        const struct key *key)
{
    const json_t *first = json_object_getn(description->runs, (const char *)key, sizeof *key);
    return first ? &description->codes[json_integer_value(first)] : NULL;
}

/* Ends the run that began at `first`, and gives it; NULL when out of memory. */
static const struct named_code **remember(struct description *description, const struct key *key,
                                          size_t first)
{
    bool kept = append(description, NULL) &&
                json_object_setn_new_nocheck(description->runs, (const char *)key, sizeof *key,
                                             json_integer((json_int_t)first)) == 0;
    return kept ? &description->codes[first] : NULL;
}

/* Deep stacks repeat a few addresses, so each is named once. */
static const struct named_code **codes_of(struct description *description,
                                          const struct frame *frame, const char *twin)
{
    static const enum frame_role roles[] = {
        [FRAME_CALL] = ROLE_CALL, [FRAME_SIGNAL] = ROLE_SIGNAL, [FRAME_EXCEPTION] = ROLE_EXCEPTION};
    /* A delay slot may hold an instruction of another line. Compressed code's may be absent, and
     * its rows in a line table may be odd. */
    uint64_t address = (frame_lookup_address(frame) | frame->isa) -
                       (frame->exact || frame->isa ? 0 : description->stacks->arch->delay_slot);
    struct key key = key_of(frame, twin);
    key.has_view = view_for(description->stacks, frame).line != 0;
    const struct named_code **run = recall(description, &key);
    if (run)
        return run;
    size_t first = description->code_count;
    bool complete = frame->module && frame->kind == FRAME_CALL
                        ? add_named_codes(description, frame, address, twin, ROLE_CALL)
                        : add_code(description, frame, roles[frame->kind]) != NULL;
    return complete ? remember(description, &key, first) : NULL;
}

static struct code_place place_in_file(const struct arch *arch, const struct module *module,
                                       uint64_t address, const char *twin)
{
    return (struct code_place){module_of(module)->image, module_file_address(arch, module, address),
                               twin};
}

static bool find_calls(const struct arch *arch, const struct frame *callee,
                       const struct frame *caller, const char *twin, struct tail_calls *found)
{
    return tail_calls_find(place_in_file(arch, caller->module, caller->pc, twin),
                           place_in_file(arch, callee->module, frame_lookup_address(callee), NULL),
                           found);
}

static bool add_tail_call_codes(struct description *description, const struct frame *callee,
                                const struct frame *caller, const char *twin)
{
    const struct arch *arch = description->stacks->arch;
    struct tail_calls found;
    bool complete = find_calls(arch, callee, caller, twin, &found);
    for (size_t i = found.count; complete && i--;) {
        const struct tail_call *call = &found.calls[i];
        struct frame frame = *caller;
        if (call->jump.image != module_of(caller->module)->image)
            frame.module = callee->module;
        frame.pc = arch_wrap(arch, call->jump.address + frame.module->bias);
        frame.exact = call->exact;
        /* gcc gives the address of a filled delay slot here, rather than the one after it. */
        complete = add_named_codes(description, &frame, frame_lookup_address(&frame),
                                   call->jump.twin, ROLE_TAIL_CALL);
    }
    return complete;
}

static bool may_hide_tail_calls(const struct frame *callee, const struct frame *caller)
{
    return callee->kind == FRAME_CALL && callee->module && caller->kind == FRAME_CALL &&
           caller->module && !caller->exact;
}

/* What lies between two frames. */
static const struct named_code **tail_call_codes_of(struct description *description,
                                                    const struct frame *callee,
                                                    const struct frame *caller, const char *twin)
{
    struct key key = key_of(caller, twin);
    key.is_between = true;
    key.callee = frame_lookup_address(callee);
    key.callee_module = (uintptr_t)callee->module;
    const struct named_code **run = recall(description, &key);
    if (run)
        return run;
    size_t first = description->code_count;
    return add_tail_call_codes(description, callee, caller, twin)
               ? remember(description, &key, first)
               : NULL;
}

static const struct named_cause *name_cause(const struct description *description,
                                            const struct cause *cause)
{
    struct named_cause *named = arena_array(&description->backtrace->arena, 1, sizeof *named);
    if (named)
        *named = (struct named_cause){
            .name = *cause->name ? keep(description, cause->name) : NULL,
            .message = *cause->message ? keep(description, cause->message) : NULL,
            .has_address = cause->has_address,
            .address = cause->address,
        };
    return named;
}

/* A function that made a tail call has given back its caller's registers, but has its own pc. */
static const struct named_register *name_registers(const struct description *description,
                                                   const struct registers *registers, uint64_t pc)
{
    const struct arch *arch = description->stacks->arch;
    size_t count = (size_t)__builtin_popcountll(registers->known);
    struct named_register *named =
        arena_array(&description->backtrace->arena, count + 1, sizeof *named);
    struct named_register *next = named;
    for (uint8_t slot = 0; named && slot < arch->register_count; slot++) {
        if (registers->known & SLOT_BIT(slot))
            *next++ = (struct named_register){arch->registers[slot].name,
                                              slot == arch->pc ? pc : registers->values[slot]};
    }
    return named;
}

/* The part of a stack that was asked for. */
struct page {
    const struct thread_stack *stack;
    struct named_stack *named;
    size_t level; /* of the next frame in the whole stack */
    size_t end;   /* the level after its last */
    bool overflows;
};

static struct named_frame name_frame(const struct description *description, const struct page *page,
                                     size_t index, const struct named_code *code)
{
    const struct thread_stack *stack = page->stack;
    const struct frame *frame = &stack->frames[index];
    struct named_frame named = {.code = code, .sp = frame->sp};
    if (frame->kind != FRAME_CALL)
        named.cause = name_cause(description, &stack->causes[frame->cause]);
    if (stack->registers)
        named.registers = name_registers(description, &stack->registers[index], code->pc);
    if (page->named->count < stack->value_count)
        named.values =
            frame_values_copy(&description->backtrace->arena, &stack->values[page->named->count]);
    return named;
}

/* Adds those of a run, which belongs to frame `index`, that fall on the page. */
static bool add_to_page(const struct description *description, struct page *page, size_t index,
                        const struct named_code **run)
{
    const struct stacks *stacks = description->stacks;
    for (; run && *run && !page->overflows; run++, page->level++) {
        page->overflows = page->level == page->end;
        if (page->level >= stacks->start && !page->overflows &&
            !backtrace_add_frame(description->backtrace, page->named,
                                 name_frame(description, page, index, *run)))
            return false;
    }
    return run != NULL;
}

/* Which of its twins each frame was called as. That takes the caller's own name, so it goes from
 * the outermost frame inwards. `twins` stays NULL if no frame has any; the caller frees it. */
static bool find_twins(const struct arch *arch, const struct thread_stack *stack,
                       const char ***twins)
{
    for (size_t i = stack->count; i-- > 1;) {
        const struct frame *caller = &stack->frames[i], *callee = caller - 1;
        if (!may_hide_tail_calls(callee, caller) ||
            (i == stack->omission.at && !stack->omission.period))
            continue;
        struct code_place own =
            place_in_file(arch, callee->module, frame_lookup_address(callee), NULL);
        struct tail_calls found;
        bool is_shared;
        if (!names_are_shared(own.image, own.address, &is_shared))
            return false;
        if (!is_shared)
            continue;
        if ((!*twins && !(*twins = calloc(stack->count, sizeof **twins))) ||
            !find_calls(arch, callee, caller, (*twins)[i], &found))
            return false;
        (*twins)[i - 1] = found.callee;
    }
    return true;
}

static struct ending ending_of(const struct stacks *stacks, const struct page *page)
{
    struct ending end = page->stack->end;
    if (page->overflows && stacks->max_frames == FRAME_LIMIT)
        ending_set(&end, END_LIMIT, "more frames follow, but %d is the most that are given at once",
                   FRAME_LIMIT);
    else if (page->overflows)
        ending_set(&end, END_LIMIT,
                   "more frames follow; raise the limit (--max-frames, maxFrames)");
    return end;
}

static size_t length_of(const struct named_code **run)
{
    size_t length = 0;
    while (run[length])
        length++;
    return length;
}

static bool name_omission(struct description *description, const struct omission *omission,
                          struct named_stack *named)
{
    const struct omitted_frames *kinds = omission->kinds.items;
    size_t count = 0;
    for (const struct omitted_frames *kind = kinds; kind < kinds + omission->kinds.count; kind++) {
        const struct named_code **run = codes_of(description, &kind->frame, NULL);
        size_t length = run ? length_of(run) : 0;
        if (run && may_hide_tail_calls(&kind->callee, &kind->frame) &&
            (run = tail_call_codes_of(description, &kind->callee, &kind->frame, NULL)))
            length += length_of(run);
        if (!run)
            return false;
        count += length * kind->count;
    }
    size_t period = omission->period ? count / (omission->count / omission->period) : 0;
    named->omission = (struct named_omission){named->count, count, period};
    return true;
}

static bool add_frame(struct description *description, struct page *page, size_t index,
                      const char *twin)
{
    const struct omission *omission = &page->stack->omission;
    const struct frame *frame = &page->stack->frames[index], *callee = index ? frame - 1 : NULL;
    if (omission->count > 0 && index == omission->at) {
        callee = &((const struct omitted_frames *)omission->kinds.items)[omission->last].frame;
        if (!name_omission(description, omission, page->named))
            return false;
    }
    return (!callee || !may_hide_tail_calls(callee, frame) ||
            add_to_page(description, page, index,
                        tail_call_codes_of(description, callee, frame, twin))) &&
           add_to_page(description, page, index, codes_of(description, frame, twin));
}

static bool name_stack(struct description *description, const struct thread_stack *stack,
                       struct named_stack *named)
{
    const struct stacks *stacks = description->stacks;
    bool is_first = stack == stacks->threads;
    struct page page = {.stack = stack, .named = named, .level = stack->first.level};
    page.end = is_first && stacks->follows_overflow ? SIZE_MAX : stacks->start + stacks->max_frames;
    const char **twins = NULL;
    bool complete = find_twins(stacks->arch, stack, &twins);
    for (size_t i = stack->first.index > 0, index = stack->first.index;
         complete && i < stack->count && !page.overflows; i++, index++) {
        if (is_first && page.level <= stacks->start)
            description->page_start = (struct stack_place){index, page.level};
        complete = add_frame(description, &page, i, twins ? twins[i] : NULL);
    }
    if (is_first && *stacks->fault.cause.name)
        named->cause = name_cause(description, &stacks->fault.cause);
    free(twins);
    struct ending end = ending_of(description->stacks, &page);
    named->id = stack->id;
    named->name = keep(description, stack->name);
    named->task = task_facts_copy(&description->backtrace->arena, stack->task);
    named->unstable = stack->unstable;
    named->end = end.reason;
    named->end_message = keep(description, end.message);
    return complete;
}

static struct backtrace *name_stacks(const struct stacks *stacks, struct stack_place *page_start)
{
    struct backtrace *backtrace = backtrace_new(stacks->count);
    if (!backtrace)
        return NULL;
    struct description description = {
        .stacks = stacks, .backtrace = backtrace, .runs = json_object()};
    backtrace->arch = stacks->arch;
    backtrace->stop = stacks->stop;
    backtrace->printed = value_list_copy(&backtrace->arena, stacks->printed);
    backtrace->log = log_lines_copy(&backtrace->arena, stacks->log);
    backtrace->deadlocks = deadlocks_copy(&backtrace->arena, stacks->deadlocks);
    warnings_append(&backtrace->warnings, &stacks->warnings);
    bool complete = true;
    for (size_t i = 0; complete && i < stacks->count; i++)
        complete = name_stack(&description, &stacks->threads[i], &backtrace->threads[i]);
    *page_start = description.page_start;
    json_decref(description.runs);
    free(description.codes);
    return backtrace_finish(backtrace, complete);
}

struct job {
    const struct stacks *stacks;
    struct backtrace *backtrace;
    json_t *result;
    struct stack_place page_start;
};

static void run_job(void (*work)(void *argument), struct job *job)
{
    pool_run(work, job);
    if (job->stacks->bookmark)
        job->stacks->bookmark->place = job->page_start;
}

static void name(void *argument)
{
    struct job *job = argument;
    job->backtrace = name_stacks(job->stacks, &job->page_start);
}

struct backtrace *stacks_name(const struct stacks *stacks, struct error *error)
{
    struct job job = {.stacks = stacks};
    run_job(name, &job);
    if (!job.backtrace)
        error_no_memory(error);
    return job.backtrace;
}

static void describe(void *argument)
{
    struct job *job = argument;
    struct backtrace *backtrace = name_stacks(job->stacks, &job->page_start);
    job->result = backtrace ? backtrace_to_json(backtrace) : NULL;
    backtrace_free(backtrace);
}

json_t *stacks_describe(const struct stacks *stacks, struct error *error)
{
    struct job job = {.stacks = stacks};
    run_job(describe, &job);
    if (!job.result)
        error_no_memory(error);
    return job.result;
}
