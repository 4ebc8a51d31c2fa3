#include "server/stacks/codes.h"

#include "server/base/utf8.h"
#include "server/base/warnings.h"
#include "server/modules/module.h"
#include "unwind/array.h"
#include "unwind/attempt.h"
#include "unwind/debuginfo/outline.h"
#include "unwind/debuginfo/tail_calls.h"

#include <stdlib.h>

static const char *keep(const struct namer *namer, const char *text)
{
    return arena_text(&namer->backtrace->arena, text);
}

static bool append(struct namer *namer, const struct named_code *code)
{
    const struct named_code **codes = array_with_room(
        namer->codes, namer->code_count, &namer->code_capacity, sizeof(const struct named_code *));
    if (!codes)
        return false;
    namer->codes = codes;
    codes[namer->code_count++] = code;
    return true;
}

/* It has no names yet. NULL when out of memory. */
static struct named_code *add_code(struct namer *namer, const struct frame *frame,
                                   enum frame_role role)
{
    struct named_code *code = backtrace_add_code(namer->backtrace);
    if (!code || !append(namer, code))
        return NULL;
    code->pc = frame->pc;
    code->role = role;
    code->method = frame->method;
    code->guess = frame->guess;
    code->has_sp = frame->has_sp;
    if (frame->module) {
        code->module = keep(namer, module_name(module_of(frame->module)));
        code->file_address = module_file_address(namer->stacks->arch, frame->module, frame->pc);
    }
    return code;
}

static void set_names(const struct namer *namer, struct named_code *code,
                      const struct symbol *symbol, const struct place *place)
{
    char mapped[MAPPED_PATH_SIZE];
    code->function = keep(namer, place->function);
    code->file = keep(namer, source_map_apply(namer->stacks->source_map, place->file, mapped));
    code->line = place->line;
    code->column = place->column;
    if (symbol) {
        code->symbol = keep(namer, symbol->name);
        code->offset = code->file_address - symbol->address;
    }
}

static void set_aliases(const struct namer *namer, struct named_code *code,
                        const struct names *names)
{
    code->aliases =
        arena_array(&namer->backtrace->arena, names->alias_count, sizeof *code->aliases);
    for (; code->aliases && code->alias_count < names->alias_count; code->alias_count++)
        code->aliases[code->alias_count] = keep(namer, names->aliases[code->alias_count]);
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
static bool add_named_codes(struct namer *namer, const struct frame *frame, uint64_t address,
                            const char *twin, enum frame_role role)
{
    const struct arch *arch = namer->stacks->arch;
    struct image *image = module_of(frame->module)->image;
    struct names names;
    uint64_t in_file = module_file_address(arch, frame->module, address);
    if (!names_find_as(image, in_file, twin, &names))
        return false;
    struct statement_view view = view_for(namer->stacks, frame);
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
        struct named_code *code = add_code(namer, frame, is_inlined ? ROLE_INLINE : role);
        if (code)
            set_names(namer, code, names.symbol, &names.places[i]);
        if (code)
            code->origin = (struct code_origin){
                frame->module, module_file_address(arch, frame->module, address), twin,
                names.place_count - 1 - i, role == ROLE_TAIL_CALL};
        if (code && !is_inlined)
            set_aliases(namer, code, &names);
        complete = code != NULL;
    }
    names_free(&names);
    const char *warning;
    for (size_t i = 0; (warning = image_warning(image, i)); i++)
        warn(&namer->backtrace->warnings, "badFile", "%s", warning);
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

/* NULL if there is none yet. */
static const struct named_code **recall(const struct namer *namer, const struct key *key)
{
    const json_t *first = json_object_getn(namer->runs, (const char *)key, sizeof *key);
    return first ? &namer->codes[json_integer_value(first)] : NULL;
}

/* Ends the run that began at `first`, and gives it; NULL when out of memory. */
static const struct named_code **remember(struct namer *namer, const struct key *key, size_t first)
{
    bool kept = append(namer, NULL) &&
                json_object_setn_new_nocheck(namer->runs, (const char *)key, sizeof *key,
                                             json_integer((json_int_t)first)) == 0;
    return kept ? &namer->codes[first] : NULL;
}

const struct named_code **codes_of(struct namer *namer, const struct frame *frame, const char *twin)
{
    static const enum frame_role roles[] = {
        [FRAME_CALL] = ROLE_CALL, [FRAME_SIGNAL] = ROLE_SIGNAL, [FRAME_EXCEPTION] = ROLE_EXCEPTION};
    /* A delay slot may hold an instruction of another line. Compressed code's may be absent, and
     * its rows in a line table may be odd. */
    uint64_t address = (frame_lookup_address(frame) | frame->isa) -
                       (frame->exact || frame->isa ? 0 : namer->stacks->arch->delay_slot);
    struct key key = key_of(frame, twin);
    key.has_view = view_for(namer->stacks, frame).line != 0;
    const struct named_code **run = recall(namer, &key);
    if (run)
        return run;
    size_t first = namer->code_count;
    bool complete = frame->module && frame->kind == FRAME_CALL
                        ? add_named_codes(namer, frame, address, twin, ROLE_CALL)
                        : add_code(namer, frame, roles[frame->kind]) != NULL;
    return complete ? remember(namer, &key, first) : NULL;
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

static bool add_tail_call_codes(struct namer *namer, const struct frame *callee,
                                const struct frame *caller, const char *twin)
{
    const struct arch *arch = namer->stacks->arch;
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
        complete = add_named_codes(namer, &frame, frame_lookup_address(&frame), call->jump.twin,
                                   ROLE_TAIL_CALL);
    }
    return complete;
}

bool may_hide_tail_calls(const struct frame *callee, const struct frame *caller)
{
    return callee->kind == FRAME_CALL && callee->module && caller->kind == FRAME_CALL &&
           caller->module && !caller->exact;
}

const struct named_code **tail_call_codes_of(struct namer *namer, const struct frame *callee,
                                             const struct frame *caller, const char *twin)
{
    struct key key = key_of(caller, twin);
    key.is_between = true;
    key.callee = frame_lookup_address(callee);
    key.callee_module = (uintptr_t)callee->module;
    const struct named_code **run = recall(namer, &key);
    if (run)
        return run;
    size_t first = namer->code_count;
    return add_tail_call_codes(namer, callee, caller, twin) ? remember(namer, &key, first) : NULL;
}

bool find_twins(const struct arch *arch, const struct thread_stack *stack, const char ***twins)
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

void namer_free(struct namer *namer)
{
    json_decref(namer->runs);
    free(namer->codes);
}
