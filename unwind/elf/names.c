#include "unwind/elf/names.h"

#include "unwind/elf/plt.h"
#include "unwind/elf/private.h"
#include "unwind/elf/scopes.h"
#include "unwind/elf/units.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum { RECENT_COUNT = 509 };

struct names_state {
    struct debug_info info;
    struct units units;
    /* Threads, recursion and repeated samples ask for the same few addresses. */
    struct recent {
        uint64_t address;
        struct names names; /* with no places until it is used */
    } recent[RECENT_COUNT];
};

struct query {
    struct names_state *state;
    uint64_t address;
    struct names *names;
};

void names_free(struct names *names)
{
    for (size_t i = 0; names->places && i < names->place_count; i++) {
        free(names->places[i].function);
        free(names->places[i].file);
    }
    free(names->places);
    *names = (struct names){0};
}

void names_state_free(struct names_state *state)
{
    if (!state)
        return;
    for (size_t i = 0; i < RECENT_COUNT; i++)
        names_free(&state->recent[i].names);
    units_free(&state->units);
    debug_info_close(&state->info);
    free(state);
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

static struct position call_position(Dwarf_Die *call)
{
    return (struct position){number_or(call, DW_AT_call_file, UINT64_MAX),
                             (unsigned)number_or(call, DW_AT_call_line, 0),
                             (unsigned)number_or(call, DW_AT_call_column, 0)};
}

static void set_position(struct debug_info *info, const struct unit *unit, struct position position,
                         struct place *place)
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

static void answer(void *context)
{
    const struct query *query = context;
    struct debug_info *info = &query->state->info;
    struct names *names = query->names;
    names->symbol = contents_symbol_at(&info->image->contents, query->address);
    const struct unit *unit =
        info->dwarf ? units_find(&query->state->units, info, query->address) : NULL;
    struct scopes scopes;
    scopes.count = 0;
    if (unit)
        scopes_find(info, &unit->functions, query->address, &scopes);
    if (!make_places(names, scopes.count ? scopes.count : 1)) {
        info->out_of_memory = true;
        return;
    }

    struct position position;
    if (unit &&
        lines_find(&unit->lines, query->address, scopes.count || unit->is_assembly, &position))
        set_position(info, unit, position, &names->places[0]);
    /* An inlined call's entry names its own function, and the position in its caller. */
    struct place *place = names->places;
    for (size_t i = names->place_count - 1; i > 0; i--) {
        set_function(info, &scopes.entries[i], NULL, place++);
        set_position(info, unit, call_position(&scopes.entries[i]), place);
    }
    set_function(info, scopes.count ? &scopes.entries[0] : NULL, names->symbol, place);
}

static bool copy_text(const char *text, char **copy)
{
    *copy = text ? strdup(text) : NULL;
    return *copy || !text;
}

static bool copy_names(const struct names *names, struct names *copy)
{
    copy->symbol = names->symbol;
    bool copied = make_places(copy, names->place_count);
    for (size_t i = 0; copied && i < names->place_count; i++) {
        const struct place *place = &names->places[i];
        copy->places[i] = (struct place){.line = place->line, .column = place->column};
        copied = copy_text(place->function, &copy->places[i].function) &&
                 copy_text(place->file, &copy->places[i].file);
    }
    return copied;
}

/* NULL when out of memory. */
static const struct names *look_up(struct image *image, uint64_t address)
{
    if (!image->names) {
        image->names = calloc(1, sizeof *image->names);
        if (!image->names)
            return NULL;
        debug_info_open(&image->names->info, image);
    }
    struct names_state *state = image->names;
    struct recent *recent = &state->recent[address % RECENT_COUNT];
    if (!state->info.out_of_memory && (!recent->names.places || recent->address != address)) {
        names_free(&recent->names);
        recent->address = address;
        debug_info_run(&state->info, answer, &(struct query){state, address, &recent->names});
    }
    if (!state->info.out_of_memory)
        return &recent->names;
    names_state_free(state);
    image->names = NULL;
    return NULL;
}

bool names_find(struct image *image, uint64_t address, struct names *names)
{
    *names = (struct names){0};
    /* No name is better than one from another build. */
    if (!image_intact(image))
        return make_places(names, 1);
    if (!image_prepare(image, PART_SYMBOLS))
        return false;
    pthread_mutex_lock(&image->names_lock);
    const struct names *known = look_up(image, address);
    bool found = known && copy_names(known, names);
    pthread_mutex_unlock(&image->names_lock);
    if (!found)
        names_free(names);
    return found;
}
