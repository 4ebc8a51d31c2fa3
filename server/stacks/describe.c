/* Names the frames of collected stacks, and spells the result of `backtrace`. */
#include "server/base/json.h"
#include "server/base/warnings.h"
#include "server/loop/pool.h"
#include "server/modules/module.h"
#include "server/stacks/stacks.h"
#include "unwind/attempt.h"
#include "unwind/elf/names.h"
#include "unwind/elf/tail_calls.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct description {
    const struct stacks *stacks;
    json_t *named; /* for each distinct frame, its entries without a stack pointer */
    json_t *warnings;
    json_t *result;
};

static bool put_number(json_t *object, const char *key, uint64_t number)
{
    return json_put(object, key, json_integer((json_int_t)number));
}

static bool put_place(json_t *entry, const struct stacks *stacks, const struct place *place)
{
    return source_map_put_file(stacks->source_map, entry, place->file) &&
           (!place->line || put_number(entry, "line", place->line)) &&
           (!place->column || put_number(entry, "column", place->column));
}

static bool put_aliases(json_t *entry, const struct names *names)
{
    bool complete = names->alias_count == 0 || json_put(entry, "aliases", json_array());
    for (size_t i = 0; complete && i < names->alias_count; i++)
        complete = json_push(json_object_get(entry, "aliases"), json_text(names->aliases[i]));
    return complete;
}

static bool put_names(json_t *entry, const struct stacks *stacks, const struct frame *frame,
                      const struct names *names, size_t index)
{
    uint64_t address = module_file_address(stacks->arch, frame->module, frame->pc);
    const struct symbol *symbol = names->symbol;
    return json_put_text(entry, "function", names->places[index].function) &&
           (index + 1 < names->place_count || put_aliases(entry, names)) &&
           (!symbol || (json_put_text(entry, "symbol", symbol->name) &&
                        put_number(entry, "offset", address - symbol->address))) &&
           put_place(entry, stacks, &names->places[index]);
}

static bool put_module(json_t *entry, const struct arch *arch, const struct frame *frame)
{
    return json_put_text(entry, "module", module_name(module_of(frame->module))) &&
           json_put(entry, "fileAddress",
                    json_address(module_file_address(arch, frame->module, frame->pc)));
}

static bool shows_sp(const struct stacks *stacks, const struct frame *frame)
{
    return frame->has_sp && !stacks->omits_sp;
}

static json_t *new_entry(const struct stacks *stacks, const struct frame *frame, const char *kind)
{
    json_t *entry = json_object();
    return json_finish(entry,
                       json_put(entry, "pc", json_address(frame->pc)) &&
                           (!shows_sp(stacks, frame) || json_put(entry, "sp", json_null())) &&
                           json_put_text(entry, "kind", kind) &&
                           json_put_text(entry, "method", method_name(frame->method)) &&
                           (!frame->guess || json_put(entry, "guess", json_true())) &&
                           (!frame->module || put_module(entry, stacks->arch, frame)));
}

/* `address` lies in the instruction that the frame stands for. */
static bool add_named_entries(struct description *description, const struct frame *frame,
                              uint64_t address, const char *twin, const char *kind, json_t *entries)
{
    const struct arch *arch = description->stacks->arch;
    struct image *image = module_of(frame->module)->image;
    struct names names;
    if (!names_find_as(image, module_file_address(arch, frame->module, address), twin, &names))
        return false;
    bool complete = true;
    for (size_t i = 0; complete && i < names.place_count; i++) {
        json_t *entry =
            new_entry(description->stacks, frame, i + 1 < names.place_count ? "inline" : kind);
        complete = json_push(
            entries, json_finish(entry, put_names(entry, description->stacks, frame, &names, i)));
    }
    names_free(&names);
    const char *warning;
    for (size_t i = 0; (warning = image_warning(image, i)); i++)
        warn(description->warnings, "badFile", "%s", warning);
    return complete;
}

/* What `named` is looked up by. It has no padding. */
struct key {
    uint64_t pc, callee; /* for the tail calls between two frames, the callee's address */
    uint64_t twin;
    uint32_t is_between, kind, method;
    uint8_t exact, guess, has_sp, unused;
};

static struct key key_of(const struct frame *frame, const char *twin)
{
    return (struct key){.pc = frame->pc,
                        .twin = (uintptr_t)twin,
                        .kind = frame->kind,
                        .method = frame->method,
                        .exact = frame->exact,
                        .guess = frame->guess,
                        .has_sp = frame->has_sp};
}

static json_t *recall(const struct description *description, const struct key *key)
{
    return json_object_getn(description->named, (const char *)key, sizeof *key);
}

/* Takes over `entries`, which may be NULL, and lends them back. */
static json_t *remember(struct description *description, const struct key *key, json_t *entries)
{
    int status =
        json_object_setn_new_nocheck(description->named, (const char *)key, sizeof *key, entries);
    return status == 0 ? entries : NULL;
}

/* Deep stacks repeat a few addresses, so each is named once. The result is borrowed. */
static json_t *entries_of(struct description *description, const struct frame *frame,
                          const char *twin)
{
    /* A delay slot may hold an instruction of another line. Compressed code's may be absent, and
     * its rows in a line table may be odd. */
    uint64_t address = (frame_lookup_address(frame) | frame->isa) -
                       (frame->exact || frame->isa ? 0 : description->stacks->arch->delay_slot);
    struct key key = key_of(frame, twin);
    json_t *entries = recall(description, &key);
    if (entries)
        return entries;
    entries = json_array();
    bool complete = frame->module && frame->kind == FRAME_CALL
                        ? add_named_entries(description, frame, address, twin, "call", entries)
                        : json_push(entries, new_entry(description->stacks, frame,
                                                       frame_kind_name(frame->kind)));
    return remember(description, &key, json_finish(entries, complete));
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

static bool add_tail_call_entries(struct description *description, const struct frame *callee,
                                  const struct frame *caller, const char *twin, json_t *entries)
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
        complete = add_named_entries(description, &frame, frame_lookup_address(&frame),
                                     call->jump.twin, "tailcall", entries);
    }
    return complete;
}

static bool may_hide_tail_calls(const struct frame *callee, const struct frame *caller)
{
    return callee->kind == FRAME_CALL && callee->module && caller->kind == FRAME_CALL &&
           caller->module && !caller->exact;
}

/* What lies between two frames. The result is borrowed. */
static json_t *tail_call_entries_of(struct description *description, const struct frame *callee,
                                    const struct frame *caller, const char *twin)
{
    struct key key = key_of(caller, twin);
    key.is_between = true;
    key.callee = frame_lookup_address(callee);
    json_t *entries = recall(description, &key);
    if (entries)
        return entries;
    entries = json_array();
    bool complete = add_tail_call_entries(description, callee, caller, twin, entries);
    return remember(description, &key, json_finish(entries, complete));
}

static json_t *cause_to_json(const struct cause *cause)
{
    json_t *object = json_object();
    return json_finish(
        object,
        json_put_text(object, "name", *cause->name ? cause->name : NULL) &&
            (!cause->has_address || json_put(object, "address", json_address(cause->address))) &&
            json_put_text(object, "message", *cause->message ? cause->message : NULL));
}

/* A function that made a tail call has given back its caller's registers, but has its own pc. */
static json_t *registers_to_json(const struct arch *arch, const struct registers *registers,
                                 json_t *pc)
{
    json_t *object = json_object();
    bool complete = true;
    for (uint8_t slot = 0; complete && slot < arch->register_count; slot++) {
        complete =
            !(registers->known & SLOT_BIT(slot)) ||
            json_put(object, arch->registers[slot].name,
                     slot == arch->pc ? json_incref(pc) : json_address(registers->values[slot]));
    }
    return json_finish(object, complete);
}

/* Adds to an entry what differs between frames of one address. */
static json_t *copy_entry(json_t *entry, const struct stacks *stacks,
                          const struct thread_stack *stack, size_t index)
{
    const struct arch *arch = stacks->arch;
    const struct frame *frame = &stack->frames[index];
    if (!shows_sp(stacks, frame) && frame->kind == FRAME_CALL && !stack->registers)
        return json_incref(entry);
    json_t *copy = json_copy(entry);
    return json_finish(
        copy, json_object_size(copy) == json_object_size(entry) &&
                  (!shows_sp(stacks, frame) || json_put(copy, "sp", json_address(frame->sp))) &&
                  (frame->kind == FRAME_CALL ||
                   json_put(copy, "cause", cause_to_json(&stack->causes[frame->cause]))) &&
                  (!stack->registers || json_put(copy, "registers",
                                                 registers_to_json(arch, &stack->registers[index],
                                                                   json_object_get(entry, "pc")))));
}

struct page {
    json_t *frames;
    size_t level; /* of the next entry in the whole stack */
    bool overflows;
};

/* Adds those of `entries`, which belong to frame `index`, that fall on the page. */
static bool add_to_page(const struct stacks *stacks, const struct thread_stack *stack, size_t index,
                        json_t *entries, struct page *page)
{
    for (size_t i = 0; i < json_array_size(entries) && !page->overflows; i++, page->level++) {
        page->overflows = page->level == stacks->start + stacks->max_frames;
        if (page->level >= stacks->start && !page->overflows &&
            !json_push(page->frames, copy_entry(json_array_get(entries, i), stacks, stack, index)))
            return false;
    }
    return entries != NULL;
}

/* Which of its twins each frame was called as. That takes the caller's own name, so it goes from
 * the outermost frame inwards. `twins` stays NULL if no frame has any; the caller frees it. */
static bool find_twins(const struct arch *arch, const struct thread_stack *stack,
                       const char ***twins)
{
    for (size_t i = stack->count; i-- > 1;) {
        const struct frame *caller = &stack->frames[i], *callee = caller - 1;
        if (!may_hide_tail_calls(callee, caller))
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

/* Fills in the page of frames that was asked for, and tells how it ends. */
static bool add_frames(struct description *description, const struct thread_stack *stack,
                       json_t *frames, struct ending *end)
{
    const struct stacks *stacks = description->stacks;
    struct page page = {.frames = frames};
    const char **twins = NULL;
    bool complete = find_twins(stacks->arch, stack, &twins);
    for (size_t i = 0; complete && i < stack->count && !page.overflows; i++) {
        const struct frame *frame = &stack->frames[i];
        const char *twin = twins ? twins[i] : NULL;
        complete =
            (i == 0 || !may_hide_tail_calls(frame - 1, frame) ||
             add_to_page(stacks, stack, i,
                         tail_call_entries_of(description, frame - 1, frame, twin), &page)) &&
            add_to_page(stacks, stack, i, entries_of(description, frame, twin), &page);
    }
    free(twins);
    *end = stack->end;
    if (page.overflows && stacks->max_frames == FRAME_LIMIT)
        ending_set(end, END_LIMIT, "more frames follow, but %d is the most that are given at once",
                   FRAME_LIMIT);
    else if (page.overflows)
        ending_set(end, END_LIMIT, "more frames follow; raise the limit (--max-frames, maxFrames)");
    return complete;
}

static json_t *ending_to_json(const struct ending *end)
{
    json_t *object = json_object();
    return json_finish(object, json_put_text(object, "reason", end_reason_name(end->reason)) &&
                                   json_put_text(object, "message", end->message));
}

static json_t *describe_thread(struct description *description, const struct thread_stack *stack)
{
    json_t *thread = json_object();
    struct ending end;
    return json_finish(
        thread, json_put(thread, "id", json_integer(stack->id)) &&
                    json_put_text(thread, "name", stack->name) &&
                    (!stack->unstable || json_put(thread, "unstable", json_true())) &&
                    json_put(thread, "frames", json_array()) &&
                    add_frames(description, stack, json_object_get(thread, "frames"), &end) &&
                    json_put(thread, "end", ending_to_json(&end)));
}

static void describe(void *argument)
{
    struct description *description = argument;
    const struct stacks *stacks = description->stacks;
    json_t *result = json_object(), *threads = json_array();
    description->named = json_object();
    description->warnings = json_deep_copy(stacks->warnings);
    bool complete = json_put_text(result, "arch", stacks->arch->name) &&
                    put_number(result, "stop", stacks->stop.count) &&
                    stop_put_outcome(result, &stacks->stop) &&
                    json_put(result, "warnings", json_incref(description->warnings)) &&
                    json_put(result, "threads", json_incref(threads));
    for (size_t i = 0; complete && i < stacks->count; i++)
        complete = json_push(threads, describe_thread(description, &stacks->threads[i]));
    json_decref(threads);
    json_decref(description->warnings);
    json_decref(description->named);
    description->result = json_finish(result, complete);
}

json_t *stacks_describe(struct stacks *stacks, struct error *error)
{
    struct description description = {.stacks = stacks};
    pool_run(describe, &description);
    if (!description.result)
        error_no_memory(error);
    return description.result;
}
