/* What a snapshot holds beyond the reads of its walks. All of it passes the read policy. */
#include "server/stacks/capture.h"

#include "server/os/link_map.h"
#include "server/source/recording.h"
#include "server/stacks/roll.h"
#include "unwind/value_abi.h"

#include <stdlib.h>
#include <string.h>

enum {
    LINE = 256,     /* a read is widened to this, for releases that read a little more */
    BLOCK = 1024,   /* a microcontroller's memory ends at no finer boundary */
    RED_ZONE = 512, /* below the stack pointer of a process */
    FRAME_REACH = 256 << 10,
    /* Where a walk has not come to a sure end: */
    PROCESS_REACH = 256 << 10,
    MACHINE_REACH = 16 << 10,
    OVERFLOW_REACH = 16 << 20,
    RAM_BOTTOM = 128 << 10,
    RAM_BELOW_STACK = 64 << 10,
    BUDGET = 24 << 20, /* for all of it, so that a reply can carry the file */
};

struct keeper {
    struct source *source;
    size_t budget;
    struct error *error;
};

/* Up to the first byte that cannot be read. Each step stays within one block. */
static bool keep(struct keeper *keeper, uint64_t address, uint64_t size, enum memory_use use)
{
    struct source *source = keeper->source;
    uint8_t bytes[BLOCK];
    for (size_t step; size > 0 && keeper->budget >= BLOCK; address += step, size -= step) {
        step = BLOCK - address % BLOCK < size ? BLOCK - address % BLOCK : size;
        while (step > 1 && source_refusal(source, address, step, use))
            step /= 2;
        if (excerpt_read(&source->recording->excerpt, address, NULL, step) == step)
            continue;
        enum reading reading = source_read_for(source, address, bytes, step, use, keeper->error);
        if (reading != READ_OK)
            return reading == READ_ABSENT;
        keeper->budget -= step;
    }
    return true;
}

static bool keep_line(struct keeper *keeper, uint64_t address)
{
    return keep(keeper, address - address % LINE, LINE, MEMORY_OTHER);
}

static bool widen_reads(struct keeper *keeper)
{
    const struct excerpt *excerpt = &keeper->source->recording->excerpt;
    size_t count = 2 * excerpt->piece_count;
    uint64_t *edges = calloc(count + 1, sizeof *edges);
    if (!edges)
        return error_no_memory(keeper->error);
    for (size_t i = 0; i < excerpt->piece_count; i++) {
        edges[2 * i] = excerpt->pieces[i].address;
        edges[2 * i + 1] = excerpt->pieces[i].address + excerpt->pieces[i].size - 1;
    }
    bool kept = true;
    for (size_t i = 0; kept && i < count; i++)
        kept = keep_line(keeper, edges[i]);
    free(edges);
    return kept;
}

/* A file that is given later is found, and checked, by this code. */
static bool keep_code(struct keeper *keeper, uint64_t address)
{
    const struct arch *arch = keeper->source->arch;
    return keep_line(keeper, address) && keep_line(keeper, arch_wrap(arch, address + LINE / 2)) &&
           keep_line(keeper, arch_wrap(arch, address - LINE / 2));
}

static bool keep_stack(struct keeper *keeper, uint64_t sp, uint64_t size)
{
    const struct source *source = keeper->source;
    uint64_t start = sp - sp % LINE, end = sp + size;
    if (source->traits.is_process) {
        end += BLOCK + (source->arch->cfa_bias > 0 ? (uint64_t)source->arch->cfa_bias : 0);
        if (!keep(keeper, start - RED_ZONE, RED_ZONE, MEMORY_STACK))
            return false;
    }
    /* The pointer of an empty stack lies just past it, and so does the end of any. */
    end += -end % BLOCK;
    start = source_refusal(source, start, 1, MEMORY_STACK) ? sp : start;
    return keep(keeper, start, end - start, MEMORY_STACK);
}

static bool has_file(const struct module *place)
{
    const struct image *image = place ? module_of(place)->image : NULL;
    return image && image_info(image)->path;
}

static bool keep_frames(struct keeper *keeper, const struct walk *walk, uint64_t reach)
{
    for (size_t i = 0; i < walk->count; i++) {
        const struct frame *frame = &walk->frames[i], *next = frame + 1;
        bool goes_on = i + 1 < walk->count && frame->kind == FRAME_CALL && next->has_sp &&
                       next->sp >= frame->sp &&
                       (!next->guess || next->sp - frame->sp <= MACHINE_REACH);
        uint64_t size = goes_on ? next->sp - frame->sp : reach;
        if ((frame->has_sp &&
             !keep_stack(keeper, frame->sp, size < FRAME_REACH ? size : FRAME_REACH)) ||
            (!frame->magic && !has_file(frame->module) && !keep_code(keeper, frame->pc)))
            return false;
    }
    return true;
}

/* A stub may hide the pointer of an interrupted stack, which is then searched for in the file's
 * data. That lies at the bottom of RAM as a rule, and other stacks lie below this one. */
static bool keep_ram(struct keeper *keeper, uint64_t sp)
{
    const struct source *source = keeper->source;
    uint64_t start;
    if (!policy_ram_start(&source->policy, source->arch, sp - 1, &start))
        return true;
    uint64_t size = sp - start, below = size < RAM_BELOW_STACK ? size : RAM_BELOW_STACK;
    return keep(keeper, start, size < RAM_BOTTOM ? size : RAM_BOTTOM, MEMORY_STACK) &&
           keep(keeper, sp - below, below, MEMORY_STACK);
}

/* A banked stack pointer that was never set holds anything, so it must lie near what is known. */
static bool may_point_to_stack(const struct source *source, const char *name, uint64_t value)
{
    const char *sp = source->arch->registers[source->arch->sp].name;
    bool is_banked = strncmp(name, sp, strlen(sp)) == 0 && name[strlen(sp)] == '_';
    return policy_is_ram(&source->policy, source->arch, value) ||
           (is_banked && value != 0 && !source_refusal(source, value, 1, MEMORY_OTHER));
}

static bool keep_other_stacks(struct keeper *keeper, int64_t thread)
{
    struct source *source = keeper->source;
    const struct arch *arch = source->arch;
    char name[32];
    for (const char *rest = arch->trap_registers;
         (rest = word_list_next(rest, name, sizeof name));) {
        uint64_t value;
        if (source_peek_register(source, thread, name, arch->word_size, &value) == PRESENT &&
            may_point_to_stack(source, name, value) && !keep_stack(keeper, value, MACHINE_REACH))
            return false;
    }
    return true;
}

/* With no file, a machine's walk may end long before the exception that it would cross with one. */
static bool keep_for_later_file(struct keeper *keeper, int64_t thread, bool is_whole)
{
    struct source *source = keeper->source;
    const struct arch *arch = source->arch;
    uint64_t link, sp;
    if (arch->link != NO_SLOT &&
        source_read_register(source, thread, arch->link, &link, keeper->error) == READ_OK &&
        !keep_code(keeper, link))
        return false;
    if (is_whole)
        return true;
    for (const uint32_t *at = arch->fault_registers; at && *at; at++) {
        if (!keep(keeper, *at, sizeof *at, MEMORY_REGISTER))
            return false;
    }
    return keep_other_stacks(keeper, thread) &&
           (source_read_register(source, thread, arch->sp, &sp, keeper->error) != READ_OK ||
            keep_ram(keeper, sp));
}

static bool keep_thread(struct keeper *keeper, const struct thread_walk *thread, bool has_program)
{
    const struct walk *walk = &thread->walk;
    bool is_whole = walk->ended && walk->end.reason == END_OUTERMOST && walk->count > 0 &&
                    !walk->frames[walk->count - 1].guess;
    if (keeper->source->traits.is_process)
        return keep_frames(keeper, walk, is_whole ? 0 : PROCESS_REACH);
    return keep_frames(keeper, walk, is_whole || has_program ? 0 : MACHINE_REACH) &&
           (has_program || keep_for_later_file(keeper, thread->thread, is_whole));
}

static bool ignore_library(void *context, const struct source_library *library, struct error *error)
{
    (void)context, (void)library, (void)error;
    return true;
}

/* GDB finds libraries only by the list in memory. A module's first block holds its build id. */
static bool keep_modules(struct keeper *keeper, struct module_list *list)
{
    struct source *source = keeper->source;
    if (!modules_resolve(list, source, 0, keeper->error))
        return false;
    for (size_t i = 0; i < list->count; i++) {
        const struct target_module *module = list->modules[i];
        const struct image_info *info = module->image ? image_info(module->image) : NULL;
        uint64_t header = info ? module->place.start : module->header_address;
        if (!keep(keeper, header, header ? BLOCK : 0, MEMORY_OTHER) ||
            (info && i == 0 &&
             !keep(keeper, arch_wrap(source->arch, info->dynamic_address + module->place.bias),
                   info->dynamic_size, MEMORY_OTHER)) ||
            (!module->open && module->has_no_file &&
             !modules_resolve(list, source, header, keeper->error)))
            return false;
    }
    struct link_map map = {
        .program = list->modules[0], .record = list->debug_record, .visit = ignore_library};
    source->recording->hides_libraries = true;
    bool listed = link_map_list(source, &map, keeper->error);
    source->recording->hides_libraries = false;
    return listed;
}

/* The frames that explain an overflow are the outermost, far beyond the walk. */
static bool keep_overflowed(struct keeper *keeper, const struct walk *walk,
                            const struct thread_stack *shown)
{
    if (walk->ended || walk->count == 0)
        return true;
    uint64_t sp = walk->frames[walk->count - 1].sp, size = OVERFLOW_REACH;
    if (shown->omission.count > 0 && shown->end.reason == END_OUTERMOST)
        size = shown->frames[shown->count - 1].sp - sp;
    return size > OVERFLOW_REACH || keep_stack(keeper, sp, size);
}

bool capture_memory(struct walks *walks, const struct stacks *stacks, struct error *error)
{
    struct source *source = walks->source;
    struct keeper keeper = {source, BUDGET, error};
    const struct target_module *program = walks->modules->program;
    bool kept = (!source->traits.is_process || keep_modules(&keeper, walks->modules)) &&
                widen_reads(&keeper);
    for (size_t i = 0; kept && i < walks->count; i++) {
        source_view_as(source, walks->threads[i].thread);
        kept = keep_thread(&keeper, &walks->threads[i], program && program->image);
    }
    source_view_as(source, 0);
    const struct thread_walk *stopped = roll_stopped_thread(walks);
    return kept && (!stacks->fault.has_overflowed || !stopped ||
                    keep_overflowed(&keeper, &stopped->walk, stacks->threads));
}

static bool misses(struct source *source, int64_t thread, const char *names)
{
    uint64_t value;
    return names &&
           source_peek_register(source, thread, names, source->arch->word_size, &value) == MISSING;
}

/* Of a scalable vector, only as much as a variable is looked for in. */
static bool misses_banks(struct source *source, int64_t thread)
{
    bool missed = false;
    for (const struct register_bank *bank = source->arch->values->banks; bank->count; bank++) {
        for (unsigned i = 0; i < bank->count; i++) {
            char names[BANK_NAMES_SIZE];
            struct span held;
            enum presence presence = source->methods->peek_register(
                source, thread, bank_register_names(bank, i, names), &held);
            missed |= presence == MISSING;
            if (presence != PRESENT)
                continue;
            held.size =
                held.size > bank->size && !source->arch->big_endian ? bank->size : held.size;
            recording_note_register(source->recording, thread, names, held);
        }
    }
    return missed;
}

bool capture_registers(struct source *source, int64_t thread, struct error *error)
{
    const struct arch *arch = source->arch;
    bool is_machine = !source->traits.is_process, missed;
    do {
        missed = is_machine && misses(source, thread, arch->user_mode.name);
        for (uint8_t slot = 0; slot < arch->register_count; slot++)
            missed |= misses(source, thread, arch_register_names(arch, slot));
        missed |= misses_banks(source, thread);
        char name[32];
        for (const char *rest = is_machine ? arch->trap_registers : NULL;
             (rest = word_list_next(rest, name, sizeof name));)
            missed |= misses(source, thread, name);
    } while (missed && source_fetch(source, error));
    return !missed;
}
