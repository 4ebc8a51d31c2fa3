/* What a snapshot holds beyond the reads of its walks. All of it passes the read policy. */
#include "server/stacks/capture.h"

#include "server/os/link_map.h"
#include "server/source/recording.h"
#include "server/stacks/roll.h"
#include "unwind/faults.h"
#include "unwind/value_abi.h"

#include <stdlib.h>
#include <string.h>

enum {
    LINE = 256,     /* a read is widened to this, for releases that read a little more */
    BLOCK = 1024,   /* a microcontroller's memory ends at no finer boundary */
    PAGE = 4096,    /* and its code begins at none */
    RED_ZONE = 512, /* below the stack pointer of a process */
    FRAME_REACH = 256 << 10,
    /* Where a walk has not come to a sure end: */
    PROCESS_REACH = 256 << 10,
    MACHINE_REACH = 16 << 10,
    OVERFLOW_REACH = 16 << 20,
    FIRST_STACK_REACH = 256 << 10,
    RAM_BOTTOM = 128 << 10,
    RAM_BELOW_STACK = 64 << 10,
    BUDGET = 24 << 20,       /* for all of it, so that a reply can carry the file */
    THREAD_BUDGET = 6 << 10, /* more for each */
};

struct keeper {
    struct source *source;
    size_t budget;
    struct error *error;
    uint64_t first_stack; /* its top, by the vectors of the processor at hand; or 0 */
    bool is_short;        /* of a stack that may go on, for want of knowing where RAM ends */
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
    size_t count = 2 * excerpt->pieces.count;
    uint64_t *edges = calloc(count + 1, sizeof *edges);
    if (!edges)
        return error_no_memory(keeper->error);
    for (size_t i = 0; i < excerpt->pieces.count; i++) {
        edges[2 * i] = excerpt_piece(excerpt, i)->address;
        edges[2 * i + 1] = excerpt_piece(excerpt, i)->address + excerpt_piece(excerpt, i)->size - 1;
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
    const struct source *source = keeper->source;
    uint64_t beside = arch_wrap(source->arch, address % LINE < LINE / 2 ? address - LINE / 2
                                                                        : address + LINE / 2);
    bool may_be_hole = !source->traits.is_process && beside / PAGE != address / PAGE;
    return keep_line(keeper, address) && (may_be_hole || keep_line(keeper, beside));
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

/* How much of an emulator's RAM follows, which it is sure to list if addresses are physical. */
static bool measure_listed_ram(struct keeper *keeper, uint64_t sp, uint64_t *size)
{
    struct source *source = keeper->source;
    enum presence presence = source->traits.reads_physically ? PRESENT : ABSENT;
    for (*size = 0; presence != ABSENT && *size < MACHINE_REACH;) {
        uint8_t byte;
        presence = source->methods->peek_physical(source, sp + *size, &byte, 1, true);
        if (presence == MISSING && !source_fetch(source, keeper->error))
            return false;
        *size += presence == PRESENT ? PAGE - (sp + *size) % PAGE : 0;
    }
    return true;
}

/* Firmware's other stacks lie below its first, and no board has a hole so near. */
static bool is_below_first_stack(const struct keeper *keeper, uint64_t sp)
{
    return keeper->first_stack && keeper->first_stack - sp <= FIRST_STACK_REACH;
}

/* Whether a read anywhere near can do no harm, or else is refused. */
static bool is_fenced(const struct source *source, uint64_t address)
{
    return source->traits.is_process || !source->methods->fetch || source->policy.ram_count ||
           (source->map.lowest && address >= source->map.lowest);
}

/* A stack whose end is not known. It lies at the very end of RAM as a rule, and a read beyond that
 * may hang a bus, so it is followed only as far as something shows that there is RAM. */
static bool keep_open_stack(struct keeper *keeper, uint64_t sp, uint64_t size)
{
    uint64_t shown = size;
    if (size > 0 && !is_fenced(keeper->source, sp)) {
        if (is_below_first_stack(keeper, sp))
            shown = keeper->first_stack - sp;
        else if (!measure_listed_ram(keeper, sp, &shown))
            return false;
        else
            keeper->is_short |= shown == 0;
    }
    return keep_stack(keeper, sp, shown < size ? shown : size);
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
        if ((frame->has_sp && !(goes_on ? keep_stack : keep_open_stack)(
                                  keeper, frame->sp, size < FRAME_REACH ? size : FRAME_REACH)) ||
            (!frame->magic && !has_file(frame->module) && !keep_code(keeper, frame->pc)))
            return false;
    }
    return true;
}

/* A stub may hide the pointer of an interrupted stack, which is then searched for in the file's
 * data. That lies at the bottom of RAM as a rule, and other stacks lie below this one. Only the
 * user can tell where a board's RAM begins, but an emulator has no bus to hang. */
static bool keep_ram(struct keeper *keeper, uint64_t sp)
{
    const struct source *source = keeper->source;
    uint64_t start;
    if (!(is_fenced(source, sp) || source->traits.reads_physically) ||
        !policy_ram_start(&source->policy, source->arch, sp - 1, &start))
        return true;
    uint64_t size = sp - start, below = size < RAM_BELOW_STACK ? size : RAM_BELOW_STACK;
    return keep(keeper, start, size < RAM_BOTTOM ? size : RAM_BOTTOM, MEMORY_STACK) &&
           keep(keeper, sp - below, below, MEMORY_STACK);
}

/* A banked stack pointer that was never set holds anything, so it must lie near what is known. */
static bool may_point_to_stack(const struct keeper *keeper, const char *name, uint64_t value)
{
    const struct source *source = keeper->source;
    const char *sp = source->arch->registers[source->arch->sp].name;
    bool is_banked = strncmp(name, sp, strlen(sp)) == 0 && name[strlen(sp)] == '_';
    if (!is_fenced(source, value) && !source->traits.reads_physically)
        return is_below_first_stack(keeper, value);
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
            may_point_to_stack(keeper, name, value) &&
            !keep_open_stack(keeper, value, MACHINE_REACH))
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

static void find_first_stack(struct attempt *attempt, void *top)
{
    const struct fault_model *model = attempt->arch->faults;
    if (!model || !model->find_first_stack || !model->find_first_stack(attempt, top))
        *(uint64_t *)top = 0;
}

static bool keep_thread(struct keeper *keeper, struct walks *walks,
                        const struct thread_walk *thread)
{
    const struct target_module *program = walks->modules->program;
    bool has_program = program && program->image;
    const struct walk *walk = &thread->walk;
    bool is_whole = walk->ended && walk->end.reason == END_OUTERMOST && walk->count > 0 &&
                    !walk->frames[walk->count - 1].guess;
    bool is_process = keeper->source->traits.is_process;
    if (!is_process && !is_whole && !has_program &&
        !walks_inquire(walks, thread->thread, find_first_stack, &keeper->first_stack,
                       keeper->error))
        return false;
    source_view_as(keeper->source, thread->thread);
    if (is_process)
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
    uint64_t sp = walk->frames[walk->count - 1].sp;
    if (shown->omission.count == 0 || shown->end.reason != END_OUTERMOST)
        return keep_open_stack(keeper, sp, OVERFLOW_REACH);
    uint64_t size = shown->frames[shown->count - 1].sp - sp;
    return size > OVERFLOW_REACH || keep_stack(keeper, sp, size);
}

bool capture_memory(struct walks *walks, struct stacks *stacks, struct error *error)
{
    struct source *source = walks->source;
    struct keeper keeper = {
        .source = source, .budget = BUDGET + walks->count * THREAD_BUDGET, .error = error};
    bool kept = (!source->traits.is_process || keep_modules(&keeper, walks->modules)) &&
                widen_reads(&keeper);
    for (size_t i = 0; kept && i < walks->count; i++)
        kept = keep_thread(&keeper, walks, &walks->threads[i]);
    source_view_as(source, 0);
    if (keeper.is_short)
        warn(&stacks->warnings, "shortSnapshot",
             "nothing shows where RAM ends, so the snapshot may lack the outer part of a stack; "
             "give the firmware's ELF file, or --ram");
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
