/* A stack from a client's own bytes, on a target that lasts for one request and is never listed. */
#include "server/base/warnings.h"
#include "server/os/relocation.h"
#include "server/target/internal.h"
#include "unwind/runtime.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE = 4096 };

static bool has_register(struct source *source, const char *names)
{
    struct span value;
    return source->methods->peek_register(source, source->stopped_thread, names, &value) == PRESENT;
}

static bool check_registers(struct source *source, struct error *error)
{
    const struct arch *arch = source->arch;
    return (has_register(source, arch_register_names(arch, arch->pc)) &&
            has_register(source, arch_register_names(arch, arch->sp))) ||
           error_set(error, ERROR_INVALID_PARAMS, "'registers' needs at least %s and %s for %s",
                     arch->registers[arch->pc].name, arch->registers[arch->sp].name, arch->name);
}

static bool is_linked_for_process(const struct arch *arch, struct image *program)
{
    const struct target_module module = {.image = program};
    bool is_marked = image_info(program)->interpreter != NULL;
    const struct runtime *runtime;
    for (size_t i = 0; !is_marked && (runtime = runtime_at(i)); i++) {
        const char *name = runtime->landmarks[MARKS_PROCESS];
        is_marked = name && module_find_symbol(&module, arch, name);
    }
    return is_marked;
}

static void choose_kind(struct source *source, const struct unwind_request *request,
                        struct image *program)
{
    const struct arch *small = source->arch->microcontroller;
    const struct image_info *info = image_info(program);
    source->traits.is_process =
        request->states_kind
            ? !request->is_machine
            : request->state.auxv_count > 0 || is_linked_for_process(source->arch, program);
    if (small && !source->traits.is_process &&
        (info->for_microcontroller || has_register(source, small->trap_registers)))
        source->arch = small;
}

/* The first thread's stack begins with the auxiliary vector, which holds the entry point. */
static void find_entry_on_stack(struct source *source, struct given_file *program, uint64_t sp)
{
    const struct arch *arch = source->arch;
    size_t word = arch->word_size;
    uint8_t pair[2 * sizeof(uint64_t)];
    for (uint64_t at = sp + -sp % word;
         !program->has_bias &&
         source_peek_memory(source, at, pair, 2 * word, MEMORY_STACK) == PRESENT;
         at += word) {
        uint64_t bias = bytes_to_uint(pair + word, word, arch->big_endian) -
                        image_info(program->image)->header_entry;
        program->has_bias =
            bytes_to_uint(pair, word, arch->big_endian) == AT_ENTRY && bias % PAGE == 0;
        program->bias = program->has_bias ? arch_wrap(arch, bias) : 0;
    }
}

/* With no word of the bias, the code that the thread runs or returns to may tell it. */
static bool find_bias(struct source *source, struct given_file *program, struct error *error)
{
    const uint8_t slots[] = {source->arch->pc, source->arch->link};
    for (size_t i = 0; i < sizeof slots && slots[i] != NO_SLOT && !program->has_bias; i++) {
        uint64_t address;
        struct snippet snippet;
        struct relocations found = {0};
        enum reading reading =
            source_read_register(source, source->stopped_thread, slots[i], &address, error);
        if (reading == READ_OK)
            reading = snippet_read(source, address - address % SNIPPET_SIZE, &snippet, error);
        if (reading == READ_FAILED)
            return false;
        if (reading == READ_OK)
            relocations_find(program->image, &snippet, MOVE_MIRROR, &found);
        program->has_bias = found.count > 0 && found.biases[0] % PAGE == 0;
        program->bias = program->has_bias ? arch_wrap(source->arch, found.biases[0]) : 0;
    }
    uint64_t sp;
    if (source_read_register(source, source->stopped_thread, source->arch->sp, &sp, error) ==
        READ_OK)
        find_entry_on_stack(source, program, sp + (uint64_t)source->arch->cfa_bias);
    if (!program->has_bias)
        warn(&source->warnings, "mismatch",
             "cannot tell where %s is loaded; give its 'bias', or the process's 'auxv'",
             image_info(program->image)->path);
    return true;
}

/* Each link of the list of libraries may cost a call, so it is begun before a walk asks for it. */
static bool place_process(struct target *target, const struct unwind_request *request,
                          struct error *error)
{
    struct source *source = target->source;
    struct given_file *program = &target->modules.files.given[0];
    size_t need_count;
    if (image_info(program->image)->movable && !program->has_bias && !request->state.auxv_count) {
        if (!find_bias(source, program, error))
            return false;
        if (!program->has_bias && client_needs(source, &need_count) && need_count > 0)
            return true;
    }
    if (!modules_place(&target->modules, source, error))
        return false;
    client_follow_list(source, true);
    bool listed = modules_resolve(&target->modules, source, 0, error);
    client_follow_list(source, false);
    return listed;
}

/* Leaves out what the missing bytes may yet overturn. */
static void keep_certain(struct stacks *stacks)
{
    struct thread_stack *stack = stacks->threads;
    size_t certain = stack->count > 0;
    while (certain < stack->count && !stack->frames[certain].guess &&
           (stack->frames[certain].module || stack->frames[certain].kind != FRAME_CALL))
        certain++;
    while (stack->count > certain)
        module_release(module_of(stack->frames[--stack->count].module));
    ending_set(&stack->end, END_UNREADABLE, "more memory is needed");
    warnings_clear(&stacks->warnings);
}

/* Even the first frame may need bytes. */
static struct stacks *without_frames(struct target *target, const struct backtrace_options *options,
                                     struct error *error)
{
    struct stacks *stacks = stacks_new(&target->walks, options, error);
    if (stacks && (stacks->threads = calloc(1, sizeof *stacks->threads))) {
        stacks_note_stop(stacks, target->source);
        stacks->threads[stacks->count++].id = target->source->stopped_thread;
        return stacks;
    }
    stacks_free(stacks);
    error_no_memory(error);
    return NULL;
}

static struct stacks *collect(struct target *target, const struct unwind_request *request,
                              struct unwind_needs *needs, struct error *error)
{
    struct source *source = target->source;
    if (!target_prepare(target, &request->attach, error) ||
        !client_load(source, &request->state, error))
        return NULL;
    choose_kind(source, request, target->modules.files.given[0].image);
    if (!check_registers(source, error) ||
        (source->traits.is_process && !place_process(target, request, error)))
        return NULL;
    struct stacks *stacks = target_collect(target, &request->walk, error);
    const struct address_range *ranges = client_needs(source, &needs->count);
    if (!stacks && error->kind == ERROR_UNREADABLE)
        stacks = without_frames(target, &request->walk, error);
    if (stacks && needs->count > 0) {
        keep_certain(stacks);
        memcpy(needs->ranges, ranges, needs->count * sizeof *ranges);
    }
    return stacks;
}

struct stacks *target_unwind(const struct unwind_request *request, struct unwind_needs *needs,
                             struct error *error)
{
    struct target *target = calloc(1, sizeof *target);
    if (!target) {
        error_no_memory(error);
        return NULL;
    }
    target->references = 1;
    target->source = client_new(error);
    struct stacks *stacks = target->source ? collect(target, request, needs, error) : NULL;
    target_release(target);
    return stacks;
}
