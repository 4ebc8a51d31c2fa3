/* The variables that are in scope at an instruction. */
#include "unwind/debuginfo/outline.h"
#include "unwind/debuginfo/reader.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum { VARIABLE_LIMIT = 1024 }; /* of one function */

struct variable read_variable(struct reader *reader, Dwarf_Die *die, uint64_t address)
{
    Dwarf_Attribute attribute;
    Dwarf_Die owner;
    struct variable variable = {.name = reader_text(reader, reader_name(reader, die)),
                                .type = read_type_of(reader, die),
                                .is_argument = dwarf_tag(die) == DW_TAG_formal_parameter};
    if (reader_attribute(reader, die, DW_AT_location, &attribute, &owner))
        variable.location = read_recipe(reader, &owner, DW_AT_location, address);
    else if (reader_attribute(reader, die, DW_AT_const_value, &attribute, &owner))
        variable.location = read_constant(reader, &owner, variable.type);
    variable.is_artificial = reader_has(reader, die, DW_AT_artificial);
    variable.is_declaration = dwarf_hasattr(die, DW_AT_declaration) && !variable.location.size;
    if (reader_has(reader, die, DW_AT_external))
        variable.symbol = reader_text(reader, scopes_symbol_name(reader->info, die));
    return variable;
}

static const void *answer_variable(struct reader *reader, const struct question *question)
{
    const struct entry *entry = question->subjects[0];
    Dwarf_Die die = entry->die;
    if (question->numbers[0] && !reader_entry_at(reader, entry, question->numbers[0], &die))
        return NULL;
    struct variable variable = read_variable(reader, &die, question->numbers[1]);
    return reader_copy(reader, &variable, sizeof variable);
}

const struct variable *catalog_variable(struct catalog *catalog, const struct entry *entry,
                                        uint64_t offset, uint64_t address)
{
    return catalog_ask(catalog,
                       (struct question){answer_variable, .image = entry->image,
                                         .subjects = {entry}, .numbers = {offset, address}});
}

struct sighting {
    Dwarf_Die die;
    const void *origin; /* tells declarations apart, and orders those of one block */
    unsigned depth;     /* of its block */
    bool is_argument;
};

/* Of one function, or one call that is inlined. */
struct gathering {
    struct reader *reader;
    uint64_t address;
    struct array sightings;
};

static bool find_origin(struct debug_info *info, Dwarf_Die *die, Dwarf_Die *origin)
{
    if (!debug_info_follow(info, die, DW_AT_abstract_origin, origin))
        return false;
    Dwarf_Die further;
    for (unsigned i = 0; i < 4 && debug_info_follow(info, origin, DW_AT_abstract_origin, &further);
         i++)
        *origin = further;
    return true;
}

static void note(struct gathering *gathering, Dwarf_Die *die, unsigned depth)
{
    struct reader *reader = gathering->reader;
    struct array *sightings = &gathering->sightings;
    Dwarf_Die origin;
    struct sighting sighting = {.die = *die,
                                .origin = find_origin(reader->info, die, &origin) ? origin.addr
                                                                                  : die->addr,
                                .depth = depth,
                                .is_argument = dwarf_tag(die) == DW_TAG_formal_parameter};
    if (sightings->count == VARIABLE_LIMIT || dwarf_hasattr(die, DW_AT_declaration) ||
        (!sighting.is_argument &&
         (!reader_name(reader, die) || reader_has(reader, die, DW_AT_artificial))))
        return;
    for (size_t i = 0; i < sightings->count; i++) {
        if (((const struct sighting *)sightings->items)[i].origin == sighting.origin)
            return;
    }
    reader_push(reader, sightings, &sighting, sizeof sighting);
}

/* What an instance leaves out is known from its origin: a static variable, or one that is gone.
 * That comes last, since gcc moves variables into blocks that the origin does not have. */
static void gather(struct gathering *gathering, Dwarf_Die *block, unsigned depth, bool is_origin)
{
    struct debug_info *info = gathering->reader->info;
    Dwarf_Die child;
    for (bool more = depth < SCOPE_DEPTH_LIMIT && debug_info_first_child(info, block, &child); more;
         more = debug_info_next_child(info, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_formal_parameter || tag == DW_TAG_variable)
            note(gathering, &child, depth);
        else if (tag == DW_TAG_GNU_formal_parameter_pack ||
                 (!is_origin && scopes_is_block(tag) &&
                  debug_info_covers(info, &child, gathering->address)))
            gather(gathering, &child, depth + 1, is_origin);
    }
    if (!is_origin && find_origin(info, block, &child))
        gather(gathering, &child, depth, true);
}

static int by_declaration(const void *left, const void *right)
{
    const struct sighting *a = left, *b = right;
    if (a->is_argument != b->is_argument)
        return a->is_argument ? -1 : 1;
    if (!a->is_argument && a->depth != b->depth)
        return a->depth < b->depth ? -1 : 1;
    return ((uintptr_t)a->origin > (uintptr_t)b->origin) -
           ((uintptr_t)a->origin < (uintptr_t)b->origin);
}

/* Where the locations are looked up. */
struct moment {
    uint64_t block, now, later;
    bool has_locations;
    bool is_in_known_call; /* rather than in one that the compiler takes for an instruction */
};

static struct variables read_level(struct reader *reader, Dwarf_Die *function,
                                   const struct moment *moment)
{
    struct gathering gathering = {.reader = reader, .address = moment->block};
    gather(&gathering, function, 0, false);
    struct sighting *sightings = gathering.sightings.items;
    size_t count = gathering.sightings.count;
    struct variable *variables = reader_allocate(reader, count * sizeof *variables);
    if (!variables)
        return (struct variables){0};
    if (count)
        qsort(sightings, count, sizeof *sightings, by_declaration);
    for (size_t i = 0; i < count; i++) {
        struct variable *variable = &variables[i];
        *variable = read_variable(reader, &sightings[i].die, moment->now);
        variable->location.outlasts_call = moment->is_in_known_call &&
                                           !variable->location.is_single &&
                                           !variable->location.is_of_llvm;
        if (!moment->has_locations)
            variable->location = (struct recipe){0};
        else if (moment->later && variable->is_argument && !variable->location.is_single)
            variable->later_location =
                read_recipe(reader, &sightings[i].die, DW_AT_location, moment->later);
    }
    struct spelling name;
    bool has_name = scopes_spell(reader->info, function, NULL, &name);
    return (struct variables){variables, count, has_name ? reader_text(reader, name.text) : NULL};
}

/* An optimiser may change how a function is called, and then it tracks the arguments as well. */
static bool follows_abi(struct reader *reader, Dwarf_Die *function, const struct variables *own)
{
    enum type_kind result = read_type_of(reader, function)->kind;
    bool is_plain = !dwarf_hasattr(function, DW_AT_abstract_origin) &&
                    !reader_has(reader, function, DW_AT_calling_convention) &&
                    (!scopes_is_of_c(function) || reader_has(reader, function, DW_AT_prototyped)) &&
                    result != TYPE_RECORD && result != TYPE_ARRAY && result != TYPE_COMPLEX &&
                    read_type_of(reader, function)->size <= sizeof(uint64_t);
    for (size_t i = 0; is_plain && i < own->count && own->items[i].is_argument; i++)
        is_plain = own->items[i].location.is_single && !own->items[i].location.has_own_abi;
    return is_plain;
}

/* A compiler's locations for the time of a call hold at its last byte. */
static struct moment moment_of(struct reader *reader, uint64_t address, const char *twin,
                               uint64_t return_address)
{
    Dwarf_Die site;
    uint64_t end;
    if (!return_address)
        return (struct moment){.block = address, .now = address};
    bool is_known = call_sites_find_call(reader->state, return_address, twin, &site, &end);
    end = is_known && end > return_address ? end : return_address;
    return (struct moment){
        .block = address, .now = end - 1, .later = end, .is_in_known_call = is_known};
}

static const void *answer_scope(struct reader *reader, const struct question *question)
{
    const char *twin = question->subjects[0];
    struct moment moment = moment_of(reader, question->numbers[0], twin, question->numbers[1]);
    struct scopes scopes;
    moment.has_locations = names_find_scopes(reader->state, moment.block, twin, &scopes);
    Dwarf_Die root, *function = &scopes.entries[0];
    if (scopes.count == 0 || !dwarf_diecu(function, &root, NULL, NULL))
        return NULL;
    struct variables *levels = reader_allocate(reader, scopes.count * sizeof *levels);
    if (!levels)
        return NULL;
    for (size_t i = 0; i < scopes.count; i++)
        levels[i] = read_level(reader, &scopes.entries[scopes.count - 1 - i], &moment);
    struct scope scope = {.address = moment.now,
                          .follows_abi = follows_abi(reader, function, &levels[scopes.count - 1]),
                          .frame_base = read_recipe(reader, function, DW_AT_frame_base, moment.now),
                          .unit = reader_entry(reader, &root),
                          .levels = levels,
                          .depth = scopes.count};
    struct range_walk range = {0};
    if (debug_info_next_range(reader->info, function, &range))
        scope.entry = range.start;
    return reader_copy(reader, &scope, sizeof scope);
}

const struct scope *catalog_scope(struct catalog *catalog, struct image *image, uint64_t address,
                                  const char *twin, uint64_t return_address)
{
    return catalog_ask(catalog, (struct question){answer_scope, .image = image, .subjects = {twin},
                                                  .numbers = {address, return_address}});
}

static const void *answer_body(struct reader *reader, const struct question *question)
{
    struct outline outline = {0};
    if (!outline_find(reader->image, question->subjects[0], question->numbers[0], &outline))
        reader_starve(reader);
    const void *body =
        outline_exists(&outline) ? reader_copy(reader, &outline.body, sizeof outline.body) : NULL;
    outline_free(&outline);
    return body;
}

const uint64_t *catalog_body(struct catalog *catalog, struct image *image, const struct arch *arch,
                             uint64_t entry)
{
    return catalog_ask(catalog, (struct question){answer_body, .takes_locks = true, .image = image,
                                                  .subjects = {arch}, .numbers = {entry}});
}
