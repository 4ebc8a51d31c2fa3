#include "server/os/rtos/inquiry.h"

#include "server/base/utf8.h"
#include "unwind/follow.h"
#include "unwind/step.h"

#include <string.h>

/* How far a task's own memory may reach from the start of its control block, and of its stack. */
enum { BLOCK_REACH = 4096, STACK_REACH = 64 << 10, OVERFLOW_REACH = 4096 };

static bool is_in_image(const struct source *source, uint64_t address, size_t size)
{
    const struct memory_policy *policy = &source->policy;
    for (struct known_segment known = {0};
         policy->next_segment && policy->next_segment(policy->images, source->arch, &known);) {
        if (range_holds(known.range, address) && size <= known.range.end - address)
            return true;
    }
    return false;
}

static bool is_surely_memory(const struct source *source, uint64_t address, size_t size)
{
    return policy_is_ram(&source->policy, source->arch, address) ||
           is_in_image(source, address, size);
}

static bool is_own(const struct os_task *task, uint64_t address)
{
    uint64_t end = task->stack.end ? task->stack.end : task->stack.start + STACK_REACH;
    return address - task->address < BLOCK_REACH ||
           (task->stack.start && address + OVERFLOW_REACH >= task->stack.start && address < end);
}

/* RAM that no file covers, such as a heap, is open to reads of stacks alone. */
static enum memory_use use_for(const struct source *source, uint64_t address, size_t size)
{
    return source_refusal(source, address, size, MEMORY_OTHER) &&
                   policy_is_ram(&source->policy, source->arch, address)
               ? MEMORY_STACK
               : MEMORY_OTHER;
}

bool inquiry_may_read(const struct inquiry *inquiry, uint64_t address, size_t size)
{
    const struct source *source = inquiry->census->source;
    if (inquiry->confined_to && !is_surely_memory(source, address, size) &&
        !is_own(inquiry->confined_to, address))
        return false;
    return !source_refusal(source, address, size, use_for(source, address, size));
}

static enum presence peek_memory(void *context, uint64_t address, void *bytes, size_t size,
                                 enum memory_use use)
{
    const struct inquiry *inquiry = context;
    struct source *source = inquiry->census->source;
    const struct module *place;
    if (use == MEMORY_REGISTER)
        return source_peek_memory(source, address, bytes, size, use);
    if (modules_peek(inquiry->census->modules, address, &place) == PRESENT &&
        module_read_constant(module_of(place), address, bytes, size))
        return PRESENT;
    if (!inquiry_may_read(inquiry, address, size))
        return ABSENT;
    return source_peek_memory(source, address, bytes, size,
                              use == MEMORY_REQUESTED ? use : use_for(source, address, size));
}

static enum presence peek_register(void *context, const char *names, size_t size, uint64_t *value)
{
    const struct inquiry *inquiry = context;
    return source_peek_register(inquiry->census->source, inquiry->firmware->thread, names, size,
                                value);
}

static enum presence find_module(void *context, uint64_t address, const struct module **module)
{
    struct inquiry *inquiry = context;
    enum presence presence = modules_peek(inquiry->census->modules, address, module);
    if (presence == MISSING && !inquiry->wants_module) {
        inquiry->wants_module = true;
        inquiry->address = address;
    }
    return presence;
}

static void want_parts(void *context, const struct module *module, unsigned parts)
{
    struct inquiry *inquiry = context;
    inquiry->module = module;
    inquiry->parts = parts;
}

static void report_damage(void *context, const struct module *place, const struct damage *damage)
{
    (void)context;
    module_note_damage(module_of(place), damage);
}

static bool serve(const struct inquiry *inquiry, struct error *error)
{
    struct census *census = inquiry->census;
    if (inquiry->attempt.starved)
        return error_no_memory(error);
    if (inquiry->module)
        return image_prepare_in_pool(module_of(inquiry->module)->image, inquiry->parts, error);
    if (inquiry->wants_module)
        return modules_resolve(census->modules, census->source, inquiry->address, error);
    return source_fetch(census->source, error);
}

bool inquiry_run(struct census *census, inquirer *inquire, void *context, struct error *error)
{
    struct inquiry inquiry;
    do {
        inquiry = (struct inquiry){
            .attempt = {.arch = census->source->arch, .view = &inquiry.view},
            .census = census,
            .firmware = census->state,
            .view = {.context = &inquiry,
                     .read = peek_memory,
                     .read_register = peek_register,
                     .find_module = find_module,
                     .want_parts = want_parts,
                     .report_damage = report_damage},
        };
        inquire(&inquiry, context);
    } while (inquiry.attempt.missed && serve(&inquiry, error));
    return !inquiry.attempt.missed && (!census->arena.failed || error_no_memory(error));
}

bool inquire_bytes(struct inquiry *inquiry, uint64_t address, void *bytes, size_t size)
{
    enum { NULL_REACH = 256 }; /* the members of a null pointer */
    return address >= NULL_REACH &&
           attempt_read(&inquiry->attempt, address, bytes, size, MEMORY_OTHER);
}

uint64_t inquire_number(struct inquiry *inquiry, uint64_t address, size_t size)
{
    uint8_t bytes[sizeof(uint64_t)];
    if (size == 0 || size > sizeof bytes || !inquire_bytes(inquiry, address, bytes, size))
        return 0;
    return bytes_to_uint(bytes, size, inquiry->attempt.arch->big_endian);
}

uint64_t inquire_word(struct inquiry *inquiry, uint64_t address)
{
    return inquire_number(inquiry, address, word_size_of(inquiry));
}

uint64_t inquire_variable(struct inquiry *inquiry, unsigned symbol)
{
    const struct object *variable = symbol_of(inquiry, symbol);
    return inquire_number(inquiry, variable->address, variable->size);
}

uint64_t inquire_member(struct inquiry *inquiry, uint64_t base, unsigned member)
{
    return inquire_number(inquiry, base + offset_of(inquiry, member), size_of(inquiry, member));
}

const char *inquire_name(struct inquiry *inquiry, uint64_t address, size_t size)
{
    char name[128];
    for (size_t i = 0; i < size && i < sizeof name; i++) {
        if (!inquire_bytes(inquiry, address + i, &name[i], 1))
            return NULL;
        if (name[i] == '\0')
            return i ? arena_text(&inquiry->census->arena, name) : NULL;
    }
    return NULL;
}

int find_function(struct inquiry *inquiry, const struct frame *frame, const char *functions)
{
    const struct symbol *symbol =
        frame->kind == FRAME_CALL
            ? attempt_symbol(&inquiry->attempt, frame->module, frame_lookup_address(frame))
            : NULL;
    char name[64];
    for (int i = 0; symbol && (functions = word_list_next(functions, name, sizeof name)); i++) {
        size_t length = strlen(name);
        if (strcspn(symbol->name, ".") == length && strncmp(symbol->name, name, length) == 0)
            return i;
    }
    return -1;
}

int find_on_stack(struct inquiry *inquiry, const struct registers *registers, const char *functions)
{
    enum { DEPTH = 8 };
    struct attempt *attempt = &inquiry->attempt;
    struct position positions[2];
    struct ending end;
    if (registers)
        positions[0].registers = *registers;
    else
        registers_of_thread(&positions[0].registers, attempt->arch);
    bool goes_on = follow_stopped(attempt, METHOD_REGISTERS, positions, &end);
    for (unsigned i = 0; goes_on && i < DEPTH && !positions[i % 2].frame.guess; i++) {
        int found = find_function(inquiry, &positions[i % 2].frame, functions);
        if (found >= 0)
            return found;
        goes_on = step_to_caller(attempt, &positions[i % 2], &positions[(i + 1) % 2], &end);
    }
    return -1;
}
