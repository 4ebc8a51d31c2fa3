#define _GNU_SOURCE /* NOLINT: for memmem() */
#include "unwind/debuginfo/inlined.h"

#include "unwind/debuginfo/by_name.h"
#include "unwind/debuginfo/names_state.h"
#include "unwind/debuginfo/source_path.h"
#include "unwind/debuginfo/split.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

/* Its entry and these lines tell it among the scopes of an outline. */
struct call {
    uint64_t entry, code;
    unsigned declared_line, line;
};

enum { STRANGER_COUNT = 1021 };

struct hunt {
    const char *name;
    const struct symbol *copies;
    size_t copy_count, limit;
    struct debug_info *info;
    struct spelling clue, spelled;
    enum match closest;
    struct array calls;
    const void *strangers[STRANGER_COUNT]; /* the entries of functions that have other names */
};

/* Most calls are of a few functions. */
static bool may_be_meant(struct hunt *hunt, Dwarf_Die *call)
{
    Dwarf_Die function = *call;
    scopes_step_to_origin(hunt->info, &function);
    const void **stranger = &hunt->strangers[(uintptr_t)function.addr % STRANGER_COUNT];
    if (*stranger == function.addr)
        return false;
    const char *symbol = scopes_symbol_name(hunt->info, &function);
    if (symbol && strstr(symbol, hunt->clue.text))
        return true;
    *stranger = function.addr;
    return false;
}

static void consider(struct hunt *hunt, Dwarf_Die *entry)
{
    struct debug_info *info = hunt->info;
    struct range_walk first = {0};
    if (!may_be_meant(hunt, entry) || !debug_info_next_range(info, entry, &first) ||
        !debug_info_is_live(info, first.start, first.end) ||
        !scopes_spell(info, entry, NULL, &hunt->spelled))
        return;
    enum match match = by_name_match(&hunt->spelled, hunt->name);
    if (match < hunt->closest)
        return;
    if (match > hunt->closest)
        hunt->calls.count = 0;
    hunt->closest = match;
    struct call call = {.code = first.start,
                        .declared_line = (unsigned)scopes_declared(info, entry, DW_AT_decl_line),
                        .line = (unsigned)scopes_declared(info, entry, DW_AT_call_line)};
    if (dwarf_entrypc(entry, &call.entry) != 0)
        call.entry = first.start;
    if (hunt->calls.count <= hunt->limit)
        debug_info_allocated(info, array_push(&hunt->calls, &call, sizeof call));
}

static void search_children(struct hunt *hunt, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die child;
    for (bool more =
             depth < SCOPE_DEPTH_LIMIT && debug_info_first_child(hunt->info, parent, &child);
         more; more = debug_info_next_child(hunt->info, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine)
            consider(hunt, &child);
        if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_namespace || tag == DW_TAG_module ||
            scopes_is_block(tag) || scopes_is_class(tag) ||
            (tag == DW_TAG_subprogram && !dwarf_hasattr(&child, DW_AT_declaration)))
            search_children(hunt, &child, depth + 1);
    }
}

static bool search_unit(void *hunt, Dwarf_Die *root)
{
    search_children(hunt, root, 0);
    return true;
}

/* No other unit has seen a function that lies in its unit's own source file. */
static bool search_home(struct hunt *hunt, struct names_state *state, size_t index)
{
    uint64_t address = hunt->copies[index].address;
    struct debug_info *info = hunt->info;
    const struct unit *unit = units_find(&state->units, info, address);
    Dwarf_Die function, root;
    if (!unit || !scopes_find_function(info, &unit->functions, address, &function) ||
        !dwarf_diecu(&function, &root, NULL, NULL))
        return true;
    const char *own = debug_info_name(info, &root);
    uint64_t file = scopes_declared(info, &function, DW_AT_decl_file);
    if (!own ||
        strcmp(source_base_name(own), line_header_base_name(&unit->lines.header, file)) != 0)
        return false;
    for (size_t i = 0; i < index; i++) {
        if (units_find(&state->units, info, hunt->copies[i].address) == unit)
            return true;
    }
    return search_unit(hunt, &root);
}

/* It spares the libraries that have never heard of it. Short names lie in their entries. */
static bool may_be_named(const struct hunt *hunt)
{
    enum { SHORT_NAME = 4 };
    struct debug_info *info = hunt->info;
    struct span strings = info->view.sections[DEBUG_STR];
    size_t length = hunt->clue.length;
    Dwarf_Die root;
    if (length < SHORT_NAME || info->supplement ||
        (debug_info_root(info, 0, &root, &(uint64_t){0}) && split_is_skeleton(&root)))
        return true;
    debug_info_allocated(info, section_fill(&info->sections[DEBUG_STR], UINT64_MAX));
    return strings.size && memmem(strings.bytes, strings.size, hunt->clue.text, length);
}

static void find_calls(struct names_state *state, void *context)
{
    struct hunt *hunt = context;
    bool is_local = hunt->copy_count > 0;
    hunt->info = &state->info;
    if (!state->info.view.dwarf)
        return;
    for (size_t i = 0; is_local && i < hunt->copy_count; i++)
        is_local = search_home(hunt, state, i);
    if (is_local || !may_be_named(hunt))
        return;
    hunt->calls.count = 0;
    split_visit_units(hunt->info, &(uint64_t){0}, search_unit, hunt);
}

/* gcc may split a function, and inline its second part into its first. That is no call. */
static uint32_t scope_of(const struct outline *outline, const struct call *call)
{
    for (uint32_t i = 1; i < outline->scopes.count; i++) {
        const struct outline_scope *scope = outline_scope(outline, i);
        if (scope->entry == call->entry && scope->declared.line == call->declared_line &&
            scope->call.line == call->line)
            return outline_scope(outline, scope->parent)->declared.line == call->declared_line &&
                           (call->line == call->declared_line || call->line == 0)
                       ? NO_SCOPE
                       : i;
    }
    return NO_SCOPE;
}

/* The entry that a compiler gives may be an instruction of the caller's. */
static struct statement first_statement(const struct outline *outline, uint32_t scope,
                                        const struct call *call)
{
    struct statement first = {.address = call->code, .scope = NO_SCOPE};
    bool is_found = outline_is_within(outline, outline_scope_at(outline, call->entry), scope);
    if (is_found)
        first.address = call->entry;
    for (size_t i = outline_count_before(outline, call->entry); i < outline->statements.count;
         i++) {
        const struct statement *each = outline_statement(outline, i);
        if (is_found && each->address != first.address)
            break;
        if (each->scope == scope) {
            first = *each;
            is_found = true;
        }
    }
    return first;
}

bool image_find_inlined(struct image *image, const struct arch *arch, const char *name,
                        const struct symbol *copies, size_t copy_count, size_t limit,
                        struct array *statements)
{
    struct hunt hunt = {name, copies, copy_count, limit, .closest = MATCH_INNER};
    struct outline outline = {0};
    /* What headers have inlined of another module's function is only a way to it. */
    if (!*name || (copy_count == 0 && image_imports(image, name)))
        return true;
    by_name_find_clue(name, &hunt.clue);
    for (size_t i = 0; i < copy_count; i++) {
        spell_symbol(&hunt.spelled, copies[i].name);
        if (by_name_match(&hunt.spelled, name) != MATCH_INNER)
            hunt.closest = MATCH_WHOLE;
    }
    bool done = names_state_run(image, find_calls, &hunt);
    const struct call *calls = hunt.calls.items;
    for (size_t i = 0; done && i < hunt.calls.count; i++) {
        if (outline_scope_at(&outline, calls[i].code) == NO_SCOPE) {
            outline_free(&outline);
            done = outline_find(image, arch, calls[i].code, &outline);
        }
        uint32_t scope = done ? scope_of(&outline, &calls[i]) : NO_SCOPE;
        if (scope == NO_SCOPE)
            continue;
        struct statement first = first_statement(&outline, scope, &calls[i]);
        done = array_push(statements, &first, sizeof first);
    }
    outline_free(&outline);
    free(hunt.calls.items);
    return done;
}
