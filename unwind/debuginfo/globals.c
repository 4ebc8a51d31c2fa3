/* Variables and types by name. */
#include "unwind/debuginfo/reader.h"
#include "unwind/debuginfo/split.h"

#include <dwarf.h>
#include <string.h>

enum { NESTING_LIMIT = 32, STATIC_LIMIT = 1 << 14, IMPORT_COUNT = 251 };

struct search {
    struct reader *reader;
    /* Is shown what may lie outside functions, and gives false to end the search. */
    bool (*visit)(struct search *search, Dwarf_Die *die, int tag);
    const char *name, *last; /* as it is asked for, and without its qualifiers */
    bool is_in_function;
    const void **imports; /* some of the partial units that it has entered; NULL to enter none */
};

/* Of "f::count", whose variable may be static in that function. */
static bool is_qualifier(const struct search *search, const char *name)
{
    size_t length = name ? strlen(name) : 0, before = (size_t)(search->last - search->name);
    return length && before >= length + 2 && memcmp(search->last - length - 2, name, length) == 0 &&
           (before == length + 2 || search->last[-(ptrdiff_t)length - 3] == ':');
}

/* dwz moves what units have in common to others, which they import, often by several ways. */
static bool find_new_import(struct search *search, Dwarf_Die *import, Dwarf_Die *unit)
{
    if (!search->imports || !debug_info_follow(search->reader->info, import, DW_AT_import, unit))
        return false;
    const void **seen = &search->imports[(uintptr_t)unit->addr % IMPORT_COUNT];
    bool is_new = *seen != unit->addr;
    *seen = unit->addr;
    return is_new;
}

static bool search_children(struct search *search, Dwarf_Die *parent, unsigned depth)
{
    struct debug_info *info = search->reader->info;
    Dwarf_Die child;
    for (bool more = depth < NESTING_LIMIT && debug_info_first_child(info, parent, &child); more;
         more = debug_info_next_child(info, &child)) {
        int tag = dwarf_tag(&child);
        bool is_function = tag == DW_TAG_subprogram && search->last != search->name &&
                           is_qualifier(search, reader_name(search->reader, &child));
        bool enters =
            is_function || tag == DW_TAG_namespace || tag == DW_TAG_module || scopes_is_block(tag);
        Dwarf_Die inner = child;
        enters |= tag == DW_TAG_imported_unit && find_new_import(search, &child, &inner);
        bool was_in_function = search->is_in_function;
        search->is_in_function |= is_function;
        bool goes_on = search->visit(search, &child, tag) &&
                       (!enters || search_children(search, &inner, depth + 1));
        search->is_in_function = was_in_function;
        if (!goes_on)
            return false;
    }
    return true;
}

static bool search_functions_of(void *search, Dwarf_Die *root)
{
    return search_children(search, root, 0);
}

static bool visit_indexed(void *context, Dwarf_Die *die)
{
    struct search *search = context;
    return search->visit(search, die, dwarf_tag(die));
}

static void search_index(struct search *search)
{
    struct names_state *state = search->reader->state;
    name_index_visit(&state->by_name, &state->info, search->last, visit_indexed, search);
}

static const char *last_part(const char *name)
{
    const char *last = name;
    unsigned depth = 0;
    for (const char *at = name; *at; at++) {
        depth += *at == '<';
        depth -= *at == '>' && depth > 0;
        last = depth == 0 && at[0] == ':' && at[1] == ':' ? at + 2 : last;
    }
    return last;
}

static bool is_named(struct search *search, Dwarf_Die *die)
{
    const char *name = reader_name(search->reader, die);
    return name && strcmp(name, search->last) == 0;
}

/* How well a variable answers to a name, from the worst. An enclosing scope adds its length. */
enum { FIT_NONE, FIT_ELSEWHERE, FIT_VISIBLE };
/* What counts for it, from the least. */
enum { RANK_EXTERNAL = 1, RANK_PLACED = 2, RANK_DEFINED = 4, RANK_FIT = 8 };

struct variable_search {
    struct search search;
    const char *function;              /* may be "" */
    bool wants_external, wants_static; /* the latter is one in a function */
    size_t rank;                       /* of the best so far */
    Dwarf_Die best;
    const char *spelled;
    bool is_ambiguous;
};

/* As in the source, which has no word for an anonymous namespace or an ABI tag. */
static void tidy(char *spelled)
{
    static const char anonymous[] = "(anonymous namespace)::", tag[] = "[abi:";
    for (const char *next = spelled;;) {
        const char *tag_end = strncmp(next, tag, strlen(tag)) == 0 ? strchr(next, ']') : NULL;
        if (tag_end)
            next = tag_end + 1;
        else if (strncmp(next, anonymous, strlen(anonymous)) == 0)
            next += strlen(anonymous);
        else if (!(*spelled++ = *next++))
            return;
    }
}

static size_t fit_of(const struct variable_search *hunt, const char *spelled)
{
    const char *name = hunt->search.name;
    if (name[0] == ':')
        return strcmp(spelled, name + 2) == 0 ? FIT_VISIBLE : FIT_NONE;
    size_t length = strlen(name), whole = strlen(spelled), before = whole - length;
    if (whole < length || strcmp(spelled + before, name) != 0 ||
        (before && spelled[before - 1] != ':'))
        return FIT_NONE;
    bool encloses = strncmp(hunt->function, spelled, before) == 0;
    return before == 0 || encloses ? FIT_VISIBLE + before : FIT_ELSEWHERE;
}

/* C gives a function's static variable no qualifier, and the search has checked that already. */
static size_t fit_of_entry(struct variable_search *hunt, Dwarf_Die *die, struct spelling *spelled)
{
    struct search *search = &hunt->search;
    if (!scopes_spell(search->reader->info, die, NULL, spelled))
        return FIT_NONE;
    tidy(spelled->text);
    return search->is_in_function ? FIT_VISIBLE : fit_of(hunt, spelled->text);
}

static bool is_static_storage(struct reader *reader, Dwarf_Die *die)
{
    struct recipe recipe = read_recipe(reader, die, DW_AT_location, UINT64_MAX);
    return recipe.size && (recipe.code[0] == DW_OP_addr || recipe.code[0] == DW_OP_addrx ||
                           recipe.code[0] == DW_OP_GNU_addr_index);
}

static bool have_one_value(Dwarf_Die *one, Dwarf_Die *other)
{
    Dwarf_Attribute attribute;
    Dwarf_Block a, b;
    uint64_t first, second;
    if (dwarf_formblock(dwarf_attr(one, DW_AT_const_value, &attribute), &a) == 0)
        return dwarf_formblock(dwarf_attr(other, DW_AT_const_value, &attribute), &b) == 0 &&
               a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
    return die_number(one, DW_AT_const_value, &first) &&
           die_number(other, DW_AT_const_value, &second) && first == second;
}

/* With its symbol, which spares the search for the definition. That of an array may say more. */
static bool declaration_suffices(struct variable_search *hunt)
{
    struct reader *reader = hunt->search.reader;
    const struct type *type = read_type_of(reader, &hunt->best);
    const char *symbol = scopes_symbol_name(reader->info, &hunt->best);
    return type->kind != TYPE_ARRAY && type->kind != TYPE_UNKNOWN && !type->is_declaration &&
           symbol && find_variable_symbol(reader, symbol, &(uint64_t){0});
}

static bool consider_variable(struct search *search, Dwarf_Die *die, int tag)
{
    struct variable_search *hunt = (struct variable_search *)search;
    struct reader *reader = search->reader;
    struct spelling spelled;
    bool is_constant = dwarf_hasattr(die, DW_AT_const_value);
    if (!(tag == DW_TAG_variable || (tag == DW_TAG_member && is_constant)) ||
        !is_named(search, die) ||
        (search->is_in_function ? !is_static_storage(reader, die) : hunt->wants_static))
        return true;
    size_t fit = fit_of_entry(hunt, die, &spelled);
    bool is_external = reader_has(reader, die, DW_AT_external);
    bool is_placed = is_constant || dwarf_hasattr(die, DW_AT_location);
    bool is_defined = is_placed || !dwarf_hasattr(die, DW_AT_declaration);
    size_t rank = fit * RANK_FIT + (is_defined ? RANK_DEFINED : 0) + (is_placed ? RANK_PLACED : 0) +
                  (is_external ? RANK_EXTERNAL : 0);
    if (fit == FIT_NONE || rank < hunt->rank || (hunt->wants_external && !is_external))
        return true;
    if (rank == hunt->rank && die->addr != hunt->best.addr) {
        /* Each file that uses a header's variable or constant describes it. */
        hunt->is_ambiguous |= !hunt->spelled || strcmp(hunt->spelled, spelled.text) != 0 ||
                              !(is_external || (is_constant && have_one_value(die, &hunt->best)));
        return true;
    }
    hunt->rank = rank;
    hunt->best = *die;
    debug_info_keep(reader->info, die);
    hunt->spelled = reader_text(reader, spelled.text);
    hunt->is_ambiguous = false;
    bool may_be_hidden = strchr(hunt->function, ':');
    return !is_external || fit < FIT_VISIBLE || may_be_hidden ||
           !(is_placed || declaration_suffices(hunt));
}

/* Some compilers have no way to give the location of a thread-local variable. */
static struct variable read_global(struct reader *reader, Dwarf_Die *die)
{
    struct variable variable = read_variable(reader, die, UINT64_MAX);
    const char *symbol = scopes_symbol_name(reader->info, die);
    uint64_t offset;
    if (!variable.location.size && symbol && find_thread_local(reader, symbol, &offset)) {
        variable.location = make_thread_local(reader, die, offset);
        variable.is_declaration = false;
    }
    return variable;
}

static const void *answer_global(struct reader *reader, const struct question *question)
{
    const struct entry *unit = question->subjects[0];
    struct spelling function = {.length = 0};
    if (question->subjects[1])
        spelling_add(&function, question->subjects[1], strlen(question->subjects[1]));
    tidy(function.text);
    struct variable_search hunt = {.search = {reader, consider_variable, .name = question->text,
                                              .last = last_part(question->text)},
                                   .function = function.text};
    Dwarf_Die root = unit ? unit->die : (Dwarf_Die){0};
    hunt.search.imports = (const void *[IMPORT_COUNT]){0};
    if (unit)
        search_children(&hunt.search, &root, 0);
    hunt.search.imports = NULL;
    /* What the unit itself can see stands, though another may have to say where it is. */
    bool is_seen = hunt.rank >= FIT_VISIBLE * RANK_FIT;
    hunt.wants_external = is_seen;
    hunt.rank = is_seen ? hunt.rank : 0;
    if (!is_seen ||
        (hunt.rank & RANK_EXTERNAL && !(hunt.rank & RANK_PLACED) && !declaration_suffices(&hunt)))
        search_index(&hunt.search);
    hunt.wants_static = true;
    if (hunt.rank < FIT_VISIBLE * RANK_FIT && hunt.search.last > hunt.search.name + strlen("::"))
        split_visit_units(reader->info, &(uint64_t){0}, search_functions_of, &hunt.search);
    if (hunt.rank == 0)
        return NULL;
    struct global global = {read_global(reader, &hunt.best), hunt.is_ambiguous};
    return reader_copy(reader, &global, sizeof global);
}

const struct global *catalog_global(struct catalog *catalog, struct image *image, const char *name,
                                    const struct entry *unit, const char *function)
{
    return catalog_ask(catalog, (struct question){answer_global, .image = image,
                                                  .subjects = {unit, function}, .text = name});
}

struct static_search {
    struct search search;
    struct array variables;
};

static bool add_static(struct search *search, Dwarf_Die *die, int tag)
{
    struct array *variables = &((struct static_search *)search)->variables;
    struct reader *reader = search->reader;
    struct spelling spelled;
    if (tag != DW_TAG_variable || !dwarf_hasattr(die, DW_AT_location) ||
        !scopes_spell(reader->info, die, NULL, &spelled))
        return true;
    struct variable variable = read_variable(reader, die, UINT64_MAX);
    tidy(spelled.text);
    variable.name = reader_text(reader, spelled.text);
    return reader_push(reader, variables, &variable, sizeof variable) &&
           variables->count < STATIC_LIMIT;
}

static const void *answer_statics(struct reader *reader, const struct question *question)
{
    Dwarf_Die root = ((const struct entry *)question->subjects[0])->die;
    struct static_search hunt = {.search = {.reader = reader, .visit = add_static}};
    search_children(&hunt.search, &root, 0);
    struct variables statics = {.items = hunt.variables.items, .count = hunt.variables.count};
    return reader_copy(reader, &statics, sizeof statics);
}

const struct variables *catalog_statics(struct catalog *catalog, const struct entry *unit)
{
    return catalog_ask(catalog,
                       (struct question){answer_statics, .image = unit->image, .subjects = {unit}});
}

struct type_search {
    struct search search;
    bool takes_typedefs;
    bool must_agree; /* in C, files may mean different records by one tag */
    const struct type *found;
};

static bool is_alike(struct reader *reader, const struct type *one, const struct type *other)
{
    Dwarf_Die first = one->definition->die, second = other->definition->die;
    return one->size == other->size && scopes_declared(reader->info, &first, DW_AT_decl_line) ==
                                           scopes_declared(reader->info, &second, DW_AT_decl_line);
}

static bool consider_type(struct search *search, Dwarf_Die *die, int tag)
{
    struct type_search *hunt = (struct type_search *)search;
    struct spelling spelled;
    if (!(scopes_is_class(tag) || (hunt->takes_typedefs && tag == DW_TAG_typedef)) ||
        !is_named(search, die) || !scopes_spell(search->reader->info, die, NULL, &spelled) ||
        strcmp(spelled.text, search->name) != 0)
        return true;
    const struct type *type = read_type(search->reader, die);
    if (type->is_declaration || !type->definition)
        return true;
    bool agrees = !hunt->found || is_alike(search->reader, hunt->found, type);
    hunt->found = agrees ? type : NULL;
    return agrees && hunt->must_agree;
}

static const struct type *find_type(struct reader *reader, const char *name,
                                    struct type_search hunt)
{
    hunt.search = (struct search){reader, consider_type, .name = name, .last = last_part(name)};
    search_index(&hunt.search);
    return hunt.found;
}

static const void *answer_definition(struct reader *reader, const struct question *question)
{
    Dwarf_Die die = ((const struct entry *)question->subjects[0])->die;
    struct spelling name;
    return scopes_spell(reader->info, &die, NULL, &name)
               ? find_type(reader, name.text,
                           (struct type_search){.must_agree = scopes_is_of_c(&die)})
               : NULL;
}

const struct type *catalog_definition(struct catalog *catalog, const struct type *type)
{
    const struct type *found =
        type->is_declaration
            ? catalog_ask(catalog,
                          (struct question){answer_definition, .image = type->definition->image,
                                            .subjects = {type->definition}})
            : NULL;
    return found ? found : type;
}

static const void *answer_type(struct reader *reader, const struct question *question)
{
    return find_type(reader, question->text, (struct type_search){.takes_typedefs = true});
}

const struct type *catalog_type(struct catalog *catalog, struct image *image, const char *name)
{
    return catalog_ask(catalog, (struct question){answer_type, .image = image, .text = name});
}
