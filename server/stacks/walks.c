#include "server/stacks/walks.h"

#include "server/stacks/crossing.h"
#include "server/stacks/lookout.h"
#include "server/stacks/roll.h"
#include "unwind/debuginfo/catalog.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Frames that one round may unwind before the loop gets a turn. */
enum { FRAMES_PER_TURN = 8192 };
/* Walks that wait for one batch. Its replies are held together, and so are the pages it brings. */
enum { WAITING_LIMIT = 128 };

static bool read_context(const struct arch *arch, const struct backtrace_options *options,
                         struct registers *first, struct error *error)
{
    *first = (struct registers){0};
    for (size_t i = 0; i < options->from_count; i++) {
        uint8_t slot = arch_slot_of_name(arch, options->from[i].name);
        if (slot == NO_SLOT)
            return error_set(
                error, ERROR_INVALID_PARAMS,
                "'from': %s has no register '%s'; use the names that 'registers' gives", arch->name,
                options->from[i].name);
        registers_set(first, slot, options->from[i].value);
    }
    /* A context that a call saved goes on where that call returns. */
    if (!(first->known & SLOT_BIT(arch->pc)) && arch->link != NO_SLOT &&
        first->known & SLOT_BIT(arch->link)) {
        registers_set(first, arch->pc, first->values[arch->link] + arch->return_offset);
        registers_keep(first, ~SLOT_BIT(arch->link));
    }
    return first->known & SLOT_BIT(arch->pc) ||
           error_set(error, ERROR_INVALID_PARAMS, "'from' needs at least %s and %s",
                     arch->registers[arch->pc].name, arch->registers[arch->sp].name);
}

static bool make_walks(struct walks *walks, size_t count, const struct registers *first,
                       bool keep_registers)
{
    if (!(walks->threads = calloc(count, sizeof *walks->threads)))
        return false;
    walks->keep_registers = keep_registers;
    for (; walks->count < count; walks->count++) {
        walks->threads[walks->count].wanted = true;
        walk_init(&walks->threads[walks->count].walk, first, keep_registers);
    }
    return true;
}

bool walks_begin(struct walks *walks, const struct backtrace_options *options, struct error *error)
{
    const struct source_thread *threads;
    size_t count;
    bool keeps_registers = options->registers || options_want_values(options);
    if (walks->from_context || walks->is_abridged || options->from_count ||
        (keeps_registers && !walks->keep_registers))
        walks_clear(walks);
    walks->main_suffices = options->main_suffices;
    if (walks->threads && !source_read_threads(walks->source, &threads, &count, error))
        return false;
    if (walks->threads && walks->census.scope == roll_scope(options, threads, count))
        return true;
    walks_clear(walks);
    struct registers first;
    registers_of_thread(&first, walks->source->arch);
    if (options->from_count && !read_context(walks->source->arch, options, &first, error))
        return false;
    modules_anticipate(walks->modules, walks->source);
    if (!source_choose_reader(walks->source, error) ||
        !source_read_threads(walks->source, &threads, &count, error))
        return false;
    if (!make_walks(walks, count, &first, keeps_registers))
        return error_no_memory(error);
    walks->from_context = options->from_count > 0;
    for (size_t i = 0; i < count; i++) {
        walks->threads[i].thread = walks->threads[i].id = threads[i].id;
        walks->threads[i].name = threads[i].name;
    }
    if (roll_add_tasks(walks, roll_scope(options, threads, count), error))
        return true;
    walks_clear(walks);
    return false;
}

bool walks_begin_blank(struct walks *walks, size_t count, struct error *error)
{
    struct registers first;
    registers_of_thread(&first, walks->source->arch);
    walks_clear(walks);
    modules_anticipate(walks->modules, walks->source);
    return make_walks(walks, count, &first, false) || error_no_memory(error);
}

/* The unwinder cannot tell memory that we refuse to read from memory that is not there. */
static void explain_refusal(const struct source *source, const struct attempt *attempt,
                            struct walk *walk)
{
    if (!walk->ended || walk->count == 0 || walk->end.reason == END_OUTERMOST)
        return;
    const struct frame *last = &walk->frames[walk->count - 1];
    bool failed_read = walk->end.reason == END_UNREADABLE && attempt->failure == FAILED_MEMORY;
    const char *refusal = last->has_sp ? source_refusal(source, last->sp, 1, MEMORY_STACK) : NULL;
    /* The pointer of an empty stack lies just past it. */
    if (refusal && (failed_read || source_refusal(source, last->sp - 1, 1, MEMORY_STACK)))
        ending_set(&walk->end, END_UNREADABLE, "the stack pointer 0x%" PRIx64 " %s", last->sp,
                   refusal);
    else if (failed_read &&
             (refusal = source_refusal(source, attempt->failed_address, 1, MEMORY_STACK)))
        ending_set(&walk->end, END_UNREADABLE, "0x%" PRIx64 " %s", attempt->failed_address,
                   refusal);
}

/* Rows refer to modules, so each list has its own. */
static struct row_cache *rows_of(struct walks *walks, struct space *space)
{
    struct row_cache *rows = space ? &space->rows : &walks->rows;
    unsigned *known = space ? &space->rows_generation : &walks->rows_generation;
    unsigned generation = walks->modules->generation + (space ? space->modules.generation : 0);
    if (*known != generation)
        row_cache_clear(rows);
    *known = generation;
    return rows;
}

/* Runs one walk as far as it goes without the stub. */
static bool advance(struct walks *walks, struct thread_walk *thread, size_t frames,
                    struct lookout *lookout, struct error *error)
{
    for (;;) {
        *lookout = (struct lookout){.walks = walks, .thread = thread};
        struct view view = lookout_view(lookout);
        struct attempt attempt = {
            .arch = walks->source->arch, .view = &view, .rows = rows_of(walks, thread->space)};
        size_t turn_end = thread->walk.count + FRAMES_PER_TURN;
        source_view_as(walks->source, thread->thread);
        enum walk_status status =
            walk_advance(&thread->walk, &attempt, frames < turn_end ? frames : turn_end);
        source_view_as(walks->source, 0);
        windows_qualify(&thread->windows, attempt.arch, &thread->walk);
        if (!thread->space)
            explain_refusal(walks->source, &attempt, &thread->walk);
        if (thread->is_saved && thread->task->is_doubted)
            walk_doubt_from(&thread->walk, 0);
        if (status == WALK_NO_MEMORY)
            return error_no_memory(error);
        if (task_cancelled())
            return error_cancelled(error);
        if (!lookout_prepare_parts(lookout, error))
            return false;
        /* Each process has its own modules to find, which no other walk waits for. */
        if (lookout->space && !lookout_resolve(lookout, error))
            return false;
        if (lookout->space || crossing_follow(walks, thread, &attempt))
            continue;
        if (status == WALK_SATISFIED && thread->walk.count == turn_end)
            task_yield();
        else if (!lookout->module)
            return true;
    }
}

static bool read_windows(struct walks *walks, struct thread_walk *thread, struct error *error)
{
    enum window_access access = walks->allows_writes ? WINDOWS_WRITABLE : WINDOWS_READ_ONLY;
    if (walks->source->traits.stops_one_thread && thread->thread != walks->source->stopped_thread)
        access = WINDOWS_IN_MOTION;
    return windows_read(&thread->windows, walks->source, thread->thread, access, error);
}

static bool is_done(const struct thread_walk *thread, size_t frames)
{
    return !thread->wanted || thread->walk.ended || thread->walk.count >= frames;
}

/* It leaves `reached` alone unless the walk stands in the program. */
static bool check_for_main(struct walks *walks, const struct walk *walk, bool *reached,
                           struct error *error)
{
    const struct frame *last = walk->count ? &walk->frames[walk->count - 1] : NULL;
    if (!last || last->guess || !last->module || module_of(last->module) != walks->modules->program)
        return true;
    const struct symbol *symbol;
    if (!module_symbol_at(last->module, walks->source->arch, frame_lookup_address(last), &symbol,
                          error))
        return false;
    *reached = symbol && strcmp(symbol->name, "main") == 0;
    return true;
}

/* `only` is the one walk that still waits, or NULL if there are several. */
static bool resolve(struct walks *walks, uint64_t address, struct walk *only, struct error *error)
{
    struct module_list *list = walks->modules;
    const struct module *module;
    bool may_end = false;
    if (walks->main_suffices && only && !check_for_main(walks, only, &may_end, error))
        return false;
    /* The values of main's arguments may rest on its caller. */
    list->files.spares_memory = may_end && walks->keep_registers;
    if ((!may_end || walks->keep_registers) &&
        !modules_resolve(list, walks->source, address, error))
        return false;
    if (may_end && modules_peek(list, address, &module) != PRESENT) {
        only->ended = true;
        ending_set(&only->end, END_LIMIT, "the callers of main were not asked for");
    }
    return true;
}

static bool advance_all(struct walks *walks, struct thread_walk *first, struct thread_walk *end,
                        size_t frames, struct error *error)
{
    for (;;) {
        struct lookout lookout, unresolved = {0};
        struct walk *waiting = NULL;
        size_t waiting_count = 0;
        while (first < end && is_done(first, frames))
            first++;
        for (struct thread_walk *each = first; each < end && waiting_count < WAITING_LIMIT;
             each++) {
            if (is_done(each, frames))
                continue;
            if (!read_windows(walks, each, error) || !advance(walks, each, frames, &lookout, error))
                return false;
            if (!is_done(each, frames))
                waiting = ++waiting_count == 1 ? &each->walk : NULL;
            if (lookout.wants_module && !unresolved.wants_module)
                unresolved = lookout;
        }
        if (waiting_count == 0)
            return true;
        /* Finding a module waits for the stub as a rule, and takes the other wishes along. */
        if (!(unresolved.wants_module ? resolve(walks, unresolved.address, waiting, error)
                                      : source_fetch(walks->source, error)))
            return false;
    }
}

static bool advance_and_review(struct walks *walks, struct thread_walk *first,
                               struct thread_walk *end, size_t frames, struct error *error)
{
    for (bool goes_on = true; goes_on;) {
        if (!advance_all(walks, first, end, frames, error) ||
            !roll_review(walks, first, end, error))
            return false;
        goes_on = false;
        for (const struct thread_walk *each = first; each < end; each++)
            goes_on |= !is_done(each, frames);
    }
    return true;
}

bool walks_advance(struct walks *walks, size_t frames, struct error *error)
{
    return advance_and_review(walks, walks->threads, walks->threads + walks->count, frames, error);
}

bool walks_advance_one(struct walks *walks, struct thread_walk *thread, size_t frames,
                       struct error *error)
{
    return advance_and_review(walks, thread, thread + 1, frames, error);
}

void walks_clear(struct walks *walks)
{
    for (size_t i = 0; i < walks->count; i++) {
        walk_free(&walks->threads[i].walk);
        windows_free(&walks->threads[i].windows);
        omission_free(&walks->threads[i].omission);
        bookmark_release(walks->threads[i].bookmark);
    }
    walks->is_abridged = walks->has_doubts = false;
    free(walks->threads);
    walks->threads = NULL;
    walks->count = 0;
    census_clear(&walks->census);
}

void walks_free(struct walks *walks)
{
    walks_clear(walks);
    row_cache_clear(&walks->rows);
    catalog_free(walks->catalog);
    census_free(&walks->census);
    overrides_free(&walks->overrides);
}
