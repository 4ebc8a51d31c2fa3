#include "server/json.h"
#include "server/loop/pool.h"
#include "server/modules/module.h"
#include "server/target/stacks.h"
#include "server/warnings.h"
#include "unwind/attempt.h"
#include "unwind/elf/names.h"

#include <inttypes.h>
#include <stdio.h>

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

static bool put_place(json_t *entry, const struct place *place)
{
    return json_put_text(entry, "file", place->file) &&
           (!place->line || put_number(entry, "line", place->line)) &&
           (!place->column || put_number(entry, "column", place->column));
}

static bool put_names(json_t *entry, const struct arch *arch, const struct frame *frame,
                      const struct names *names, size_t index)
{
    uint64_t address = module_file_address(arch, frame->module, frame->pc);
    const struct symbol *symbol = names->symbol;
    return json_put_text(entry, "module", module_name(module_of(frame->module))) &&
           json_put(entry, "fileAddress", json_address(address)) &&
           json_put_text(entry, "function", names->places[index].function) &&
           (!symbol || (json_put_text(entry, "symbol", symbol->name) &&
                        put_number(entry, "offset", address - symbol->address))) &&
           put_place(entry, &names->places[index]);
}

static json_t *new_entry(const struct frame *frame, const char *kind)
{
    json_t *entry = json_object();
    return json_finish(entry, json_put(entry, "pc", json_address(frame->pc)) &&
                                  (!frame->has_sp || json_put(entry, "sp", json_null())) &&
                                  json_put_text(entry, "kind", kind) &&
                                  json_put_text(entry, "method", method_name(frame->method)) &&
                                  (!frame->guess || json_put(entry, "guess", json_true())));
}

static bool add_named_entries(struct description *description, const struct frame *frame,
                              json_t *entries)
{
    const struct arch *arch = description->stacks->arch;
    struct image *image = module_of(frame->module)->image;
    struct names names;
    if (!names_find(image, module_file_address(arch, frame->module, frame_lookup_address(frame)),
                    &names))
        return false;
    bool complete = true;
    for (size_t i = 0; complete && i < names.place_count; i++) {
        json_t *entry = new_entry(frame, i + 1 < names.place_count ? "inline" : "call");
        complete = json_push(entries, json_finish(entry, put_names(entry, arch, frame, &names, i)));
    }
    names_free(&names);
    const char *warning;
    for (size_t i = 0; (warning = image_warning(image, i)); i++)
        warn(description->warnings, "badFile", "%s", warning);
    return complete;
}

/* Deep stacks repeat a few addresses, so each is named once. The result is borrowed. */
static json_t *entries_of(struct description *description, const struct frame *frame)
{
    char key[48];
    snprintf(key, sizeof key, "%" PRIx64 " %x %d%d%d", frame->pc, frame->method, frame->exact,
             frame->guess, frame->has_sp);
    json_t *entries = json_object_get(description->named, key);
    if (entries)
        return entries;
    entries = json_array();
    bool complete = frame->module ? add_named_entries(description, frame, entries)
                                  : json_push(entries, new_entry(frame, "call"));
    return json_put(description->named, key, json_finish(entries, complete)) ? entries : NULL;
}

static json_t *copy_entry(json_t *entry, const struct frame *frame)
{
    json_t *copy = json_copy(entry);
    return json_finish(copy, json_object_size(copy) == json_object_size(entry) &&
                                 (!frame->has_sp || json_put(copy, "sp", json_address(frame->sp))));
}

/* Fills in the page of frames that was asked for, and tells how it ends. */
static bool add_frames(struct description *description, const struct thread_stack *stack,
                       json_t *frames, struct ending *end)
{
    const struct stacks *stacks = description->stacks;
    size_t level = 0;
    *end = stack->end;
    for (size_t i = 0; i < stack->count; i++) {
        json_t *entries = entries_of(description, &stack->frames[i]);
        if (!entries)
            return false;
        for (size_t j = 0; j < json_array_size(entries); j++, level++) {
            if (level == stacks->start + stacks->max_frames)
                return !ending_set(end, END_LIMIT, "more frames follow; raise --max-frames");
            if (level >= stacks->start &&
                !json_push(frames, copy_entry(json_array_get(entries, j), &stack->frames[i])))
                return false;
        }
    }
    return true;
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
