#include "unwind/debuginfo/names.h"

#include "unwind/debuginfo/definitions.h"
#include "unwind/elf/plt.h"
#include "unwind/elf/private.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

struct query {
    uint64_t address;
    const char *twin;
    struct names *names;
};

void names_free(struct names *names)
{
    for (size_t i = 0; names->places && i < names->place_count; i++) {
        free(names->places[i].function);
        free(names->places[i].file);
    }
    for (size_t i = 0; i < names->alias_count; i++)
        free(names->aliases[i]);
    free(names->aliases);
    free(names->places);
    *names = (struct names){0};
}

static bool make_places(struct names *names, size_t count)
{
    names->places = calloc(count, sizeof *names->places);
    names->place_count = names->places ? count : 0;
    return names->places != NULL;
}

static uint64_t number_or(Dwarf_Die *entry, unsigned name, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0 ? number : otherwise;
}

static struct source_position call_position(Dwarf_Die *call)
{
    return (struct source_position){number_or(call, DW_AT_call_file, UINT64_MAX),
                                    (unsigned)number_or(call, DW_AT_call_line, 0),
                                    (unsigned)number_or(call, DW_AT_call_column, 0)};
}

static void set_position(struct debug_info *info, const struct unit *unit,
                         struct source_position position, struct place *place)
{
    place->file = line_header_path(&unit->lines.header, info, position.file);
    place->line = place->file ? position.line : 0;
    place->column = place->line ? position.column : 0;
}

/* Either of `scope` and `symbol` may be NULL. */
static void set_function(struct debug_info *info, Dwarf_Die *scope, const struct symbol *symbol,
                         struct place *place)
{
    struct spelling spelling;
    if (!scope || !scopes_spell(info, scope, symbol ? symbol->name : NULL, &spelling)) {
        if (!symbol)
            return;
        spell_symbol(&spelling, symbol->name);
        if (symbol->is_stub)
            spelling_add(&spelling, PLT_SUFFIX, strlen(PLT_SUFFIX));
    }
    place->function = strdup(spelling.text);
    debug_info_allocated(info, place->function);
}

/* What the debug information has for an address. */
struct source {
    const struct unit *unit; /* may be NULL */
    struct scopes scopes;
    bool has_position;
    struct source_position position;
};

static void find_source(struct names_state *state, uint64_t address, struct source *source)
{
    const struct unit *unit = source->unit = units_find(&state->units, &state->info, address);
    source->scopes.count = 0;
    if (unit)
        scopes_find(&state->info, &unit->functions, address, &source->scopes);
    source->has_position =
        unit && lines_find(&unit->lines, address, source->scopes.count || unit->is_assembly,
                           &source->position);
}

static bool is_inlined_at(struct debug_info *info, const struct definition *function,
                          uint64_t address, struct scopes *scratch)
{
    if (function->kind != DEFINITION_PLACED)
        return false;
    scopes_find_within(info, &function->entry, address, scratch);
    return scratch->count > 1;
}

/* A displaced function has lost its inlined calls. So where its twin has one, the line would be
 * another function's, and only the file is given. */
static void find_source_of(struct debug_info *info, const struct definition *function,
                           const struct definition *twin, uint64_t address, struct source *source)
{
    source->unit = function->unit;
    source->scopes.count = 0;
    source->has_position = function->kind != DEFINITION_NONE;
    if (!source->has_position)
        return;
    Dwarf_Die entry = function->entry;
    struct source_position declared = {scopes_declared(info, &entry, DW_AT_decl_file),
                                       (unsigned)scopes_declared(info, &entry, DW_AT_decl_line), 0};
    bool has_lines = function->kind == DEFINITION_PLACED ||
                     (function->kind == DEFINITION_DISPLACED &&
                      !is_inlined_at(info, twin, address, &source->scopes));
    source->scopes.entries[0] = entry;
    source->scopes.count = 1;
    if (function->kind == DEFINITION_PLACED)
        scopes_find_within(info, &entry, address, &source->scopes);
    if (!has_lines || !lines_find_for(&function->unit->lines, function->start, declared, address,
                                      &source->position))
        source->position = (struct source_position){.file = declared.file};
}

/* Overloads are spelled alike. */
static void list_aliases(struct debug_info *info, const struct definitions *functions,
                         struct names *names)
{
    const char *own = names->places[names->place_count - 1].function;
    names->aliases = calloc(functions->count, sizeof *names->aliases);
    debug_info_allocated(info, names->aliases);
    for (size_t i = 1; own && names->aliases && i < functions->count && !info->out_of_memory; i++) {
        struct spelling spelling;
        Dwarf_Die entry = functions->items[i].entry;
        if (functions->items[i].symbol || !scopes_spell(info, &entry, NULL, &spelling))
            spell_symbol(&spelling, functions->items[i].name);
        bool is_new = strcmp(spelling.text, own) != 0;
        for (size_t j = 0; is_new && j < names->alias_count; j++)
            is_new = names->aliases[j] && strcmp(spelling.text, names->aliases[j]) != 0;
        if (!is_new)
            continue;
        names->aliases[names->alias_count] = strdup(spelling.text);
        debug_info_allocated(info, names->aliases[names->alias_count++]);
    }
}

static void spell_source(struct debug_info *info, struct source *source, struct names *names)
{
    const struct unit *unit = source->unit;
    struct scopes *scopes = &source->scopes;
    if (source->has_position)
        set_position(info, unit, source->position, &names->places[0]);
    /* An inlined call's entry names its own function, and the position in its caller. */
    struct place *place = names->places;
    for (size_t i = names->place_count - 1; i > 0; i--) {
        set_function(info, &scopes->entries[i], NULL, place++);
        set_position(info, unit, call_position(&scopes->entries[i]), place);
    }
    set_function(info, scopes->count ? &scopes->entries[0] : NULL, names->symbol, place);
}

static void work_out(struct names_state *state, uint64_t address, const char *twin,
                     struct names *names)
{
    struct debug_info *info = &state->info;
    struct definitions functions;
    struct source source;
    definitions_find(state, address, &functions);
    const struct definition *called = definitions_choose(&functions, twin);
    if (functions.count) {
        const struct definition *shown = called ? called : functions.items;
        names->symbol = shown->symbol;
        names->is_shared = functions.count > 1;
        find_source_of(info, shown, functions.items, address, &source);
    } else {
        names->symbol = contents_symbol_at(&info->image->contents, address);
        find_source(state, address, &source);
    }
    if (!make_places(names, source.scopes.count ? source.scopes.count : 1)) {
        info->out_of_memory = true;
        return;
    }
    spell_source(info, &source, names);
    if (functions.count && !called)
        list_aliases(info, &functions, names);
}

bool names_find_scopes(struct names_state *state, uint64_t address, const char *twin,
                       struct scopes *scopes)
{
    struct definitions functions;
    struct source source;
    definitions_find(state, address, &functions);
    const struct definition *called = definitions_choose(&functions, twin);
    const struct definition *shown = called ? called : functions.items;
    if (functions.count)
        find_source_of(&state->info, shown, functions.items, address, &source);
    else
        find_source(state, address, &source);
    *scopes = source.scopes;
    return functions.count == 0 || shown->kind == DEFINITION_PLACED;
}

static bool copy_text(const char *text, char **copy)
{
    *copy = text ? strdup(text) : NULL;
    return *copy || !text;
}

static bool copy_names(const struct names *names, struct names *copy)
{
    copy->symbol = names->symbol;
    copy->is_shared = names->is_shared;
    bool copied = make_places(copy, names->place_count);
    for (size_t i = 0; copied && i < names->place_count; i++) {
        const struct place *place = &names->places[i];
        copy->places[i] = (struct place){.line = place->line, .column = place->column};
        copied = copy_text(place->function, &copy->places[i].function) &&
                 copy_text(place->file, &copy->places[i].file);
    }
    if (copied && names->alias_count)
        copied = (copy->aliases = calloc(names->alias_count, sizeof *copy->aliases)) != NULL;
    for (size_t i = 0; copied && i < names->alias_count; i++)
        copied = copy_text(names->aliases[i], &copy->aliases[copy->alias_count++]);
    return copied;
}

static void answer(struct names_state *state, void *context)
{
    const struct query *query = context;
    struct recent_names *recent = &state->recent[query->address % state->recent_count];
    if (!recent->names.places || recent->address != query->address || recent->twin != query->twin) {
        names_free(&recent->names);
        recent->address = query->address;
        recent->twin = query->twin;
        work_out(state, query->address, query->twin, &recent->names);
    }
    if (!state->info.out_of_memory)
        debug_info_allocated(&state->info, copy_names(&recent->names, query->names));
}

bool names_find(struct image *image, uint64_t address, struct names *names)
{
    return names_find_as(image, address, NULL, names);
}

bool names_find_as(struct image *image, uint64_t address, const char *twin, struct names *names)
{
    *names = (struct names){0};
    if (names_state_run(image, answer, &(struct query){address, twin, names}))
        return names->places || make_places(names, 1);
    names_free(names);
    return false;
}

bool names_are_shared(struct image *image, uint64_t address, bool *shared)
{
    struct names names = {0};
    bool done = image_prepare(image, PART_SYMBOLS) &&
                ((!image->may_drop_twins && twins_at(image, address).count == 0) ||
                 names_find(image, address, &names));
    *shared = names.is_shared;
    names_free(&names);
    return done;
}
