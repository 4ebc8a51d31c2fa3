#include "unwind/debuginfo/outline.h"

#include "unwind/analysis/instruction.h"
#include "unwind/debuginfo/names_state.h"
#include "unwind/elf/private.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum { PROLOGUE_LIMIT = 1024 }; /* bytes */

struct builder {
    struct debug_info *info;
    const struct unit *unit;
    uint64_t address;
    struct outline *outline;
    bool is_prologue_marked;
};

static const struct statement *statement_of(const void *statements, size_t index)
{
    return (const struct statement *)statements + index;
}

static uint64_t address_of(const void *statements, size_t index)
{
    return statement_of(statements, index)->address;
}

size_t outline_count_before(const struct outline *outline, uint64_t address)
{
    return address ? count_starting_by(outline->statements.items, outline->statements.count,
                                       address - 1, address_of)
                   : 0;
}

/* A scope comes after those that hold it. */
uint32_t outline_scope_at(const struct outline *outline, uint64_t address)
{
    uint64_t scope, innermost = 0;
    bool is_inside = false;
    for (size_t position = 0; ranges_next(&outline->code, address, &position, &scope);) {
        innermost = scope > innermost ? scope : innermost;
        is_inside |= scope == 0;
    }
    return is_inside ? (uint32_t)innermost : NO_SCOPE;
}

bool outline_is_within(const struct outline *outline, uint32_t inner, uint32_t outer)
{
    while (inner != outer && inner != NO_SCOPE)
        inner = outline_scope(outline, inner)->parent;
    return inner != NO_SCOPE;
}

const struct statement *outline_first_of_body(const struct outline *outline)
{
    for (size_t i = outline_count_before(outline, outline->body + 1);
         i-- > 0 && outline_statement(outline, i)->address == outline->body;) {
        if (outline_statement(outline, i)->scope == 0)
            return outline_statement(outline, i);
    }
    return NULL;
}

static unsigned number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0 ? (unsigned)number
                                                                              : 0;
}

static void add_scope(struct builder *builder, Dwarf_Die *entry, uint32_t parent)
{
    struct debug_info *info = builder->info;
    struct outline *outline = builder->outline;
    struct outline_scope scope = {
        .parent = parent,
        .depth = parent == NO_SCOPE ? 0 : outline_scope(outline, parent)->depth + 1,
        .declared = {(unsigned)scopes_declared(info, entry, DW_AT_decl_file),
                     (unsigned)scopes_declared(info, entry, DW_AT_decl_line), 0},
        .call = {number_of(entry, DW_AT_call_file), number_of(entry, DW_AT_call_line),
                 number_of(entry, DW_AT_call_column)}};
    struct range_walk first = {0};
    if (dwarf_entrypc(entry, &scope.entry) != 0 && debug_info_next_range(info, entry, &first))
        scope.entry = first.start;
    if (debug_info_allocated(info, array_push(&outline->scopes, &scope, sizeof scope)))
        debug_info_add_ranges(info, entry, &outline->code, outline->scopes.count - 1);
}

static void add_inlined(struct builder *builder, Dwarf_Die *parent, uint32_t scope, unsigned depth)
{
    struct debug_info *info = builder->info;
    Dwarf_Die child;
    for (bool more = depth < SCOPE_DEPTH_LIMIT && debug_info_first_child(info, parent, &child);
         more; more = debug_info_next_child(info, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine) {
            add_scope(builder, &child, scope);
            add_inlined(builder, &child, (uint32_t)builder->outline->scopes.count - 1, depth + 1);
        } else if (scopes_is_block(tag)) {
            add_inlined(builder, &child, scope, depth + 1);
        }
    }
}

/* DWARF 5 may number one file twice. */
static bool is_same_file(const struct builder *builder, unsigned one, unsigned other)
{
    const struct line_header *header = &builder->unit->lines.header;
    return strcmp(line_header_base_name(header, one), line_header_base_name(header, other)) == 0;
}

/* A row does not name its function. Of those that the instruction belongs to, it is the one that
 * makes a call on that line, or else the last that is declared before it. */
static uint32_t scope_of(const struct builder *builder, uint32_t innermost,
                         struct line_position position)
{
    const struct outline *outline = builder->outline;
    uint32_t best = NO_SCOPE;
    for (uint32_t i = innermost; i != NO_SCOPE; i = outline_scope(outline, i)->parent) {
        const struct outline_scope *scope = outline_scope(outline, i);
        if (i && scope->call.line == position.line &&
            is_same_file(builder, scope->call.file, position.file))
            return scope->parent;
        if (scope->declared.line <= position.line &&
            is_same_file(builder, scope->declared.file, position.file) &&
            (best == NO_SCOPE ||
             scope->declared.line > outline_scope(outline, best)->declared.line))
            best = i;
    }
    return best;
}

/* Whether the line is rather of an inlined function that has no instruction here. One that is
 * declared between this function's start and its own call may lie inside, as a lambda does. */
static bool is_of_absent_call(const struct builder *builder, uint32_t owner,
                              struct line_position position)
{
    const struct outline *outline = builder->outline;
    unsigned start = outline_scope(outline, 0)->declared.line;
    for (uint32_t i = 1; i < outline->scopes.count; i++) {
        const struct outline_scope *scope = outline_scope(outline, i);
        unsigned line = scope->declared.line;
        if (line > outline_scope(outline, owner)->declared.line && line <= position.line &&
            (line < start || line > scope->call.line) &&
            is_same_file(builder, scope->declared.file, position.file))
            return true;
    }
    return false;
}

static void add_statement(struct builder *builder, uint64_t address, struct line_position position,
                          uint32_t scope, uint32_t order)
{
    struct outline *outline = builder->outline;
    struct statement statement = {address, position, scope, 0, order};
    if (scope != NO_SCOPE)
        statement.hidden_calls = outline_scope(outline, outline_scope_at(outline, address))->depth -
                                 outline_scope(outline, scope)->depth;
    debug_info_allocated(builder->info,
                         array_push(&outline->statements, &statement, sizeof statement));
}

static void add_row(void *context, const struct line_row *row)
{
    struct builder *builder = context;
    struct outline *outline = builder->outline;
    struct line_position position = {(unsigned)row->position.file, row->position.line,
                                     row->position.column};
    uint32_t innermost = outline_scope_at(outline, row->address);
    if (row->ends_prologue && !builder->is_prologue_marked) {
        builder->is_prologue_marked = true;
        outline->body = row->address;
    }
    if (!row->is_statement || !position.line || innermost == NO_SCOPE)
        return;
    uint32_t scope = scope_of(builder, innermost, position);
    if (scope == NO_SCOPE && row->has_code)
        scope = innermost;
    else if (scope != NO_SCOPE && is_of_absent_call(builder, scope, position))
        scope = NO_SCOPE;
    add_statement(builder, row->address, position, scope,
                  (uint32_t)(outline->scopes.count + outline->statements.count));
}

/* clang gives no row to a line that only makes an inlined call. */
static void add_silent_calls(struct builder *builder)
{
    struct outline *outline = builder->outline;
    size_t rows = outline->statements.count;
    for (uint32_t i = 1; i < outline->scopes.count && debug_info_step(builder->info); i++) {
        const struct outline_scope *scope = outline_scope(outline, i);
        bool is_new = scope->call.line &&
                      outline_is_within(outline, outline_scope_at(outline, scope->entry), i);
        for (size_t j = 0; is_new && j < rows; j++) {
            const struct statement *other = outline_statement(outline, j);
            is_new = other->scope != scope->parent || other->position.line != scope->call.line ||
                     other->address > scope->entry;
        }
        if (is_new)
            add_statement(builder, scope->entry, scope->call, scope->parent, i);
    }
}

static int compare_statements(const void *left, const void *right)
{
    const struct statement *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

/* gcc marks no prologue. All its rows are those of the opening brace. */
static uint64_t second_statement(const struct outline *outline)
{
    size_t first = outline_count_before(outline, outline->entry);
    for (size_t i = first + 1; i < outline->statements.count; i++) {
        const struct statement *opening = outline_statement(outline, first),
                               *next = outline_statement(outline, i);
        if (!next->position.column || next->position.line != opening->position.line ||
            next->position.column != opening->position.column)
            return next->address;
    }
    return outline->entry;
}

/* Assembly has no entries for its functions, and nor has code that was given only lines. */
static bool add_label(struct builder *builder, const struct symbol *symbol)
{
    struct outline *outline = builder->outline;
    struct outline_scope scope = {
        .parent = NO_SCOPE, .declared.line = UINT32_MAX, .entry = symbol->address};
    uint64_t end = symbol->address + symbol->size;
    if (!debug_info_allocated(builder->info,
                              array_push(&outline->scopes, &scope, sizeof scope) &&
                                  ranges_add(&outline->code, symbol->address, end, 0)))
        return false;
    ranges_sort(&outline->code);
    builder->is_prologue_marked = builder->unit->is_assembly;
    outline->entry = outline->body = symbol->address;
    lines_visit(&builder->unit->lines, symbol->address, end, add_row, builder);
    return true;
}

static bool add_function(struct builder *builder, Dwarf_Die *function)
{
    struct outline *outline = builder->outline;
    add_scope(builder, function, NO_SCOPE);
    add_inlined(builder, function, 0, 0);
    if (builder->info->out_of_memory)
        return false;
    ranges_sort(&outline->code);
    outline->entry = outline_scope(outline, 0)->entry;
    for (struct range_walk walk = {0}; debug_info_next_range(builder->info, function, &walk);)
        lines_visit(&builder->unit->lines, walk.start, walk.end, add_row, builder);
    add_silent_calls(builder);
    return true;
}

static void build(struct names_state *state, void *context)
{
    struct builder *builder = context;
    struct outline *outline = builder->outline;
    struct debug_info *info = builder->info = &state->info;
    const struct unit *unit = builder->unit = units_find(&state->units, info, builder->address);
    const struct symbol *symbol = contents_symbol_at(&info->image->contents, builder->address);
    struct source_position position;
    Dwarf_Die function;
    if (!unit ||
        !(scopes_find_function(info, &unit->functions, builder->address, &function)
              ? add_function(builder, &function)
              : symbol &&
                    lines_find(&unit->lines, builder->address, unit->is_assembly, &position) &&
                    add_label(builder, symbol)))
        return;
    if (outline_exists(outline))
        qsort(outline->statements.items, outline->statements.count, sizeof(struct statement),
              compare_statements);
    if (!builder->is_prologue_marked)
        outline->body = second_statement(outline);
    if (lines_find(&unit->lines, builder->address, true, &position))
        outline->line = position.line;
}

/* Whether every call of the function comes to `body`. */
static bool leads_to(const struct contents *contents, const struct arch *arch,
                     struct code_address at, uint64_t body)
{
    uint64_t start = at.address;
    uint8_t isa = arch_isa_in_file(arch, at.isa, contents->flags);
    struct instruction instruction = {0};
    if (body - start > PROLOGUE_LIMIT)
        return false;
    for (; at.address < body; at.address += instruction.size) {
        struct span code = contents_bytes_at(contents, at.address);
        if (!code.size)
            return false;
        instruction_decode(arch, code, isa, instruction.next_state, &instruction);
        enum flow flow = instruction.flow;
        if (flow == FLOW_JUMP
                ? instruction.target < start || instruction.target > body
                : flow != FLOW_NEXT && flow != FLOW_CALL && flow != FLOW_CALL_INDIRECT)
            return false;
    }
    return at.address == body;
}

bool outline_find(struct image *image, const struct arch *arch, uint64_t address,
                  struct outline *outline)
{
    if (!names_state_run(image, build, &(struct builder){.address = address, .outline = outline}))
        return false;
    if (!outline_exists(outline))
        return true;
    const struct symbol *symbol = contents_symbol_at(&image->contents, outline->entry);
    struct code_address entry = {outline->entry, symbol ? symbol->isa : 0};
    if (symbol && symbol->address == entry.address)
        entry.address += symbol->local_entry;
    if (!arch->decoder || !leads_to(&image->contents, arch, entry, outline->body))
        outline->body = entry.address;
    return true;
}

void outline_free(struct outline *outline)
{
    free(outline->scopes.items);
    free(outline->statements.items);
    ranges_free(&outline->code);
    *outline = (struct outline){0};
}

struct path_query {
    uint64_t address;
    unsigned file;
    char *path;
};

static void find_path(struct names_state *state, void *context)
{
    struct path_query *query = context;
    const struct unit *unit = units_find(&state->units, &state->info, query->address);
    query->path = unit ? line_header_path(&unit->lines.header, &state->info, query->file) : NULL;
}

bool outline_rename(struct image *image, uint64_t address, unsigned hidden_calls,
                    struct line_position position, struct names *names)
{
    struct path_query query = {address, position.file, NULL};
    if (hidden_calls >= names->place_count || names->is_shared)
        return true;
    bool done = names_state_run(image, find_path, &query);
    if (!query.path)
        return done;
    struct place *places = names->places;
    for (unsigned i = 0; i < hidden_calls; i++) {
        free(places[i].function);
        free(places[i].file);
    }
    names->place_count -= hidden_calls;
    memmove(places, places + hidden_calls, names->place_count * sizeof *places);
    free(places->file);
    *places = (struct place){places->function, query.path, position.line, position.column};
    return done;
}
