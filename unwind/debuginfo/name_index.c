#include "unwind/debuginfo/name_index.h"

#include "unwind/debuginfo/scopes.h"
#include "unwind/debuginfo/split.h"
#include "unwind/hash.h"

#include <dwarf.h>
#include <stdlib.h>

enum { NESTING_LIMIT = 32, FIRST_CAPACITY = 1024 };

struct item {
    uint64_t name; /* its hash */
    Dwarf *dwarf;
    Dwarf_Off offset;
};

struct indexer {
    struct name_index *index;
    struct debug_info *info;
    uint64_t wanted;
    bool has_found;
    bool is_c; /* the unit, whose records then hold no others */
};

/* Where it is, or else where it belongs. */
static uint64_t *slot_of(uint64_t *table, size_t capacity, uint64_t identity)
{
    size_t at = (size_t)(identity >> 1);
    while (table[at &= capacity - 1] && table[at] != identity)
        at++;
    return &table[at];
}

static bool make_room(struct name_index *index)
{
    if (2 * index->known_count < index->known_capacity)
        return true;
    size_t capacity = index->known_capacity ? 2 * index->known_capacity : FIRST_CAPACITY;
    uint64_t *table = calloc(capacity, sizeof *table);
    if (!table)
        return false;
    for (size_t i = 0; i < index->known_capacity; i++) {
        if (index->known[i])
            *slot_of(table, capacity, index->known[i]) = index->known[i];
    }
    free(index->known);
    index->known = table;
    index->known_capacity = capacity;
    return true;
}

static bool note_as_new(struct indexer *indexer, uint64_t identity)
{
    struct name_index *index = indexer->index;
    if (!debug_info_allocated(indexer->info, make_room(index)))
        return false;
    uint64_t *slot = slot_of(index->known, index->known_capacity, identity | 1);
    bool is_new = !*slot;
    *slot = identity | 1;
    index->known_count += is_new;
    return is_new;
}

/* What the index needs of an entry, which one pass over its attributes gives. */
struct traits {
    struct debug_info *info;
    const char *name;
    uint64_t shape; /* a hash of what tells namesakes apart */
    bool is_declaration, is_constant, is_placed;
};

static int note_attribute(Dwarf_Attribute *attribute, void *context)
{
    struct traits *traits = context;
    unsigned code = attribute->code;
    Dwarf_Word number;
    traits->is_declaration |= code == DW_AT_declaration;
    traits->is_constant |= code == DW_AT_const_value;
    traits->is_placed |= code == DW_AT_location;
    if (code == DW_AT_name)
        traits->name = debug_info_text(traits->info, attribute);
    if ((code == DW_AT_decl_line || code == DW_AT_byte_size || code == DW_AT_const_value) &&
        dwarf_formudata(attribute, &number) == 0)
        traits->shape += hash_number(code, number << 8);
    return DWARF_CB_OK;
}

static struct traits traits_of(struct debug_info *info, Dwarf_Die *die)
{
    struct traits traits = {.info = info};
    dwarf_getattrs(die, note_attribute, &traits, 0);
    return traits;
}

static void add_item(struct indexer *indexer, Dwarf_Die *die, uint64_t name)
{
    struct item item = {name, dwarf_cu_getdwarf(die->cu), dwarf_dieoffset(die)};
    indexer->has_found |= name == indexer->wanted;
    debug_info_allocated(indexer->info, array_push(&indexer->index->items, &item, sizeof item));
}

/* A definition leaves its name to its declaration. */
static void add_variable(struct indexer *indexer, Dwarf_Die *die, uint64_t scope)
{
    struct traits traits = traits_of(indexer->info, die);
    bool may_repeat =
        traits.name && !traits.is_placed && (traits.is_declaration || traits.is_constant);
    Dwarf_Die declaration = *die;
    if (!traits.name && scopes_step_to_origin(indexer->info, &declaration))
        traits.name = debug_info_name(indexer->info, &declaration);
    uint64_t name = hash_text(0, traits.name);
    if (traits.name &&
        (!may_repeat || note_as_new(indexer, hash_number(scope + traits.shape, name))))
        add_item(indexer, die, name);
}

static void add_children(struct indexer *indexer, Dwarf_Die *parent, uint64_t scope,
                         unsigned depth);

/* A unit may define only some of the records that lie in another. */
static void add_scope(struct indexer *indexer, Dwarf_Die *die, int tag, uint64_t scope,
                      unsigned depth)
{
    struct traits traits = traits_of(indexer->info, die);
    uint64_t name = hash_text(0, traits.name), whole = hash_number(scope + (unsigned)tag, name);
    bool is_type = scopes_is_class(tag) || tag == DW_TAG_typedef;
    if (is_type && traits.name && !traits.is_declaration &&
        note_as_new(indexer, whole + traits.shape))
        add_item(indexer, die, name);
    if (tag != DW_TAG_typedef && !indexer->is_c)
        add_children(indexer, die, whole, depth + 1);
}

static void add_children(struct indexer *indexer, Dwarf_Die *parent, uint64_t scope, unsigned depth)
{
    struct debug_info *info = indexer->info;
    bool is_class = scopes_is_class(dwarf_tag(parent));
    Dwarf_Die child;
    for (bool more = depth < NESTING_LIMIT && debug_info_first_child(info, parent, &child); more;
         more = debug_info_next_child(info, &child)) {
        int tag = dwarf_tag(&child);
        if (is_class ? (tag == DW_TAG_variable || tag == DW_TAG_member) &&
                           dwarf_hasattr(&child, DW_AT_const_value)
                     : tag == DW_TAG_variable)
            add_variable(indexer, &child, scope);
        else if (tag == DW_TAG_namespace || tag == DW_TAG_module || scopes_is_class(tag) ||
                 (tag == DW_TAG_typedef && !is_class))
            add_scope(indexer, &child, tag, scope, depth);
    }
}

static bool add_unit(void *context, Dwarf_Die *root)
{
    struct indexer *indexer = context;
    indexer->is_c = scopes_is_of_c(root);
    add_children(indexer, root, 0, 0);
    return !indexer->has_found;
}

/* What dwz finds in several files, it moves to one that they share. Each unit has its own budget.
 */
static void add_supplement(struct indexer *indexer)
{
    struct debug_info *info = indexer->info;
    uint64_t *offset = &indexer->index->next_of_supplement;
    size_t budget = info->budget, header;
    Dwarf_Die root;
    for (Dwarf_Off next;
         !indexer->has_found && debug_info_step(info) &&
         dwarf_nextcu(info->supplement, *offset, &next, &header, NULL, NULL, NULL) == 0 &&
         next > *offset;
         *offset = next) {
        if (dwarf_offdie(info->supplement, *offset + header, &root))
            add_unit(indexer, &root);
        info->budget = info->budget ? budget : 0;
    }
}

/* Goes on up to a unit that has the name. False if there is none. */
static bool extend(struct name_index *index, struct debug_info *info, uint64_t name)
{
    struct indexer indexer = {index, info, .wanted = name};
    if (debug_info_step(info))
        split_visit_units(info, &index->next_unit, add_unit, &indexer);
    if (info->supplement)
        add_supplement(&indexer);
    return indexer.has_found && !info->out_of_memory;
}

static bool find_entry(struct debug_info *info, const struct item *item, Dwarf_Die *die)
{
    return (item->dwarf != info->view.dwarf ||
            debug_info_unit(info, item->offset, die, &(uint64_t){0})) &&
           dwarf_offdie(item->dwarf, item->offset, die);
}

void name_index_visit(struct name_index *index, struct debug_info *info, const char *name,
                      bool (*visit)(void *context, Dwarf_Die *die), void *context)
{
    uint64_t wanted = hash_text(0, name);
    for (size_t i = 0; i < index->items.count || extend(index, info, wanted); i++) {
        const struct item *item = (const struct item *)index->items.items + i;
        Dwarf_Die die;
        if (item->name == wanted && find_entry(info, item, &die) && !visit(context, &die))
            return;
    }
}

void name_index_free(struct name_index *index)
{
    free(index->items.items);
    free(index->known);
}
