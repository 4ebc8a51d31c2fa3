#include "server/target/plans/bearings.h"

#include "server/loop/pool.h"
#include "server/modules/module.h"
#include "server/target/plans/search.h"

struct taking {
    struct bearings *bearings;
    struct image *image;
    uint64_t address;
    bool is_done;
};

static void take(void *argument)
{
    struct taking *taking = argument;
    taking->is_done = outline_find(taking->image, taking->bearings->arch, taking->address,
                                   &taking->bearings->outline);
}

static uint64_t in_file(const struct bearings *bearings, uint64_t address)
{
    return arch_wrap(bearings->arch, address - bearings->bias);
}

bool bearings_take(struct bearings *bearings, const struct arch *arch, const struct frame *frame,
                   enum step_by by, struct error *error)
{
    *bearings = (struct bearings){.arch = arch, .by = by};
    if (!frame->module || !module_of(frame->module)->image || frame->kind != FRAME_CALL)
        return true;
    bearings->bias = frame->module->bias;
    struct taking taking = {bearings, module_of(frame->module)->image,
                            in_file(bearings, frame_lookup_address(frame)), false};
    pool_run(take, &taking);
    bearings->scope = outline_scope_at(&bearings->outline, taking.address);
    bearings->line = bearings->outline.line;
    if (bearings->scope == NO_SCOPE)
        outline_free(&bearings->outline);
    return taking.is_done || error_no_memory(error);
}

void bearings_free(struct bearings *bearings)
{
    outline_free(&bearings->outline);
    *bearings = (struct bearings){0};
}

/* In a function that the line was inlined into, it is part of the line of the call. */
static bool is_new(const struct bearings *bearings, const struct statement *statement)
{
    unsigned line = bearings->line;
    if (statement->scope == NO_SCOPE)
        return false;
    for (uint32_t index = bearings->scope; index != NO_SCOPE;) {
        const struct outline_scope *scope = outline_scope(&bearings->outline, index);
        if (statement->scope == index)
            return statement->position.line != line;
        line = scope->call.line;
        index = scope->parent;
    }
    return bearings->by == STEP_LINE;
}

/* Of the new ones at this address from `first` on, the outermost, so that a call is seen before it
 * is entered; and of those the last, since the others have no code. */
static bool choose(const struct bearings *bearings, uint64_t address, size_t first,
                   struct statement_view *view)
{
    const struct outline *outline = &bearings->outline;
    const struct statement *chosen = NULL;
    for (size_t i = first;
         i < outline->statements.count && outline_statement(outline, i)->address == address; i++) {
        const struct statement *statement = outline_statement(outline, i);
        if (is_new(bearings, statement) &&
            (!chosen || statement->hidden_calls >= chosen->hidden_calls))
            chosen = statement;
    }
    *view = chosen ? view_of_statement(chosen) : (struct statement_view){0};
    return chosen;
}

/* Hides the calls that are inlined at `address`, but for those that hold the scope `kept`. */
static struct statement_view view_from(const struct outline *outline, uint32_t kept,
                                       uint64_t address)
{
    struct statement_view view = {0};
    for (uint32_t index = outline_scope_at(outline, address);
         index != NO_SCOPE && index != 0 && !outline_is_within(outline, kept, index);) {
        const struct outline_scope *scope = outline_scope(outline, index);
        view = (struct statement_view){view.hidden_calls + 1, scope->call.file, scope->call.line,
                                       scope->call.column};
        index = scope->parent;
    }
    return view;
}

/* Compilers put some of the caller's instructions among the last of an inlined call. */
static bool has_left_scope(const struct bearings *bearings, uint64_t address,
                           struct statement_view *view)
{
    enum { MINGLED_BYTES = 32 };
    const struct outline *outline = &bearings->outline;
    if (outline_is_within(outline, outline_scope_at(outline, address), bearings->scope))
        return false;
    if (choose(bearings, address, outline_count_before(outline, address), view))
        return true;
    *view = view_from(outline, bearings->scope, address);
    for (uint64_t later = address + 1; later < address + MINGLED_BYTES; later++) {
        if (outline_is_within(outline, outline_scope_at(outline, later), bearings->scope))
            return false;
    }
    return true;
}

bool bearings_end_at(const struct bearings *bearings, uint64_t pc, struct statement_view *view)
{
    const struct outline *outline = &bearings->outline;
    uint64_t address = in_file(bearings, pc);
    if (bearings->by == STEP_OUT)
        return has_left_scope(bearings, address, view);
    if (bearings->is_in_prologue && address >= outline->entry && address < outline->body)
        return false;
    return choose(bearings, address, outline_count_before(outline, address), view) ||
           bearings->is_in_prologue;
}

enum region bearings_region_of(const void *context, uint64_t address)
{
    const struct bearings *bearings = context;
    struct statement_view unused;
    if (outline_scope_at(&bearings->outline, in_file(bearings, address)) == NO_SCOPE)
        return REGION_OUTSIDE;
    return bearings_end_at(bearings, address, &unused) ? REGION_END : REGION_INSIDE;
}

bool bearings_begin(struct bearings *bearings, uint64_t pc, struct statement_view shown,
                    struct statement_view *view)
{
    const struct outline *outline = &bearings->outline;
    uint64_t address = in_file(bearings, pc);
    if (!shown.line)
        return false;
    for (unsigned i = 0; i < shown.hidden_calls && bearings->scope != 0; i++)
        bearings->scope = outline_scope(outline, bearings->scope)->parent;
    bearings->line = shown.line;
    size_t first = outline_count_before(outline, address);
    for (size_t i = first; i < outline_count_before(outline, address + 1); i++) {
        const struct statement *statement = outline_statement(outline, i);
        if (statement->scope == bearings->scope && statement->position.line == shown.line)
            first = i + 1;
    }
    return bearings->by != STEP_OUT && choose(bearings, address, first, view);
}

/* As in GDB, the rest of the call's line is run too, unless a statement begins right here. */
bool bearings_return(struct bearings *bearings, uint64_t pc, struct statement_view *view)
{
    const struct outline *outline = &bearings->outline;
    uint64_t address = in_file(bearings, pc);
    uint32_t caller = outline_scope_at(outline, address - 1);
    if (caller != NO_SCOPE)
        bearings->scope = caller;
    if (bearings->by == STEP_OUT) {
        *view = view_from(outline, bearings->scope, address);
        return true;
    }
    bearings->line = 0;
    if (bearings_end_at(bearings, pc, view))
        return true;
    for (size_t i = outline_count_before(outline, address); i-- > 0 && !bearings->line;) {
        const struct statement *statement = outline_statement(outline, i);
        bearings->line = statement->scope == bearings->scope ? statement->position.line : 0;
    }
    return false;
}

bool bearings_enter(struct bearings *bearings, uint64_t pc, struct statement_view *view)
{
    bearings->scope = bearings->line = 0;
    bearings->is_in_prologue = true;
    return bearings_end_at(bearings, pc, view);
}

bool bearings_are_akin(const struct bearings *one, const struct bearings *other)
{
    if (!bearings_exist(one) || !bearings_exist(other) || one->bias != other->bias)
        return false;
    struct line_position first = outline_scope(&one->outline, 0)->declared,
                         second = outline_scope(&other->outline, 0)->declared;
    return first.line == second.line && first.file == second.file && !bearings_are_of_assembly(one);
}
