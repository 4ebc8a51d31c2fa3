#include "unwind/debuginfo/scopes.h"

#include "unwind/elf/private.h"

#include <dwarf.h>
#include <string.h>

enum { ORIGIN_LIMIT = 8, QUALIFIER_LIMIT = 32 };

bool scopes_is_of_c(Dwarf_Die *entry)
{
    Dwarf_Die root;
    int language = dwarf_diecu(entry, &root, NULL, NULL) ? dwarf_srclang(&root) : -1;
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

bool scopes_is_class(int tag)
{
    return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

bool scopes_is_block(int tag)
{
    return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

struct indexer {
    struct debug_info *info;
    struct functions *functions;
    bool has_methods;
};

static void index_function(struct debug_info *info, Dwarf_Die *entry, struct functions *functions)
{
    Dwarf_Off offset = dwarf_dieoffset(entry);
    if (dwarf_hasattr(entry, DW_AT_low_pc) || dwarf_hasattr(entry, DW_AT_ranges))
        debug_info_add_ranges(info, entry, &functions->ranges, offset);
    if (!dwarf_hasattr(entry, DW_AT_declaration))
        debug_info_allocated(info, array_push(&functions->definitions, &offset, sizeof offset));
}

/* Functions nest: lambdas, the methods of local classes, and GNU C's nested functions. */
static void index_children(const struct indexer *indexer, Dwarf_Die *parent, unsigned depth)
{
    struct debug_info *info = indexer->info;
    Dwarf_Die child;
    for (bool more = depth < SCOPE_DEPTH_LIMIT && debug_info_first_child(info, parent, &child);
         more; more = debug_info_next_child(info, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram) {
            index_function(info, &child, indexer->functions);
        } else if (tag != DW_TAG_namespace && tag != DW_TAG_module && !scopes_is_block(tag) &&
                   !(indexer->has_methods && scopes_is_class(tag))) {
            continue;
        }
        index_children(indexer, &child, depth + 1);
    }
}

void scopes_index_functions(struct debug_info *info, Dwarf_Die *root, struct functions *functions)
{
    functions->dwarf = dwarf_cu_getdwarf(root->cu);
    index_children(&(struct indexer){info, functions, !scopes_is_of_c(root)}, root, 0);
    ranges_sort(&functions->ranges);
}

/* Adds the inlined calls under `parent` that hold `address`. Gives whether there are any. */
static bool descend(struct debug_info *info, Dwarf_Die *parent, uint64_t address, unsigned depth,
                    struct scopes *scopes)
{
    Dwarf_Die child;
    for (bool more = depth < SCOPE_DEPTH_LIMIT && debug_info_first_child(info, parent, &child);
         more; more = debug_info_next_child(info, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine && debug_info_covers(info, &child, address)) {
            scopes->entries[scopes->count++] = child;
            descend(info, &child, address, depth + 1, scopes);
            return true;
        }
        /* A block need not have ranges of its own, so we look inside each. */
        if (scopes_is_block(tag) && descend(info, &child, address, depth + 1, scopes))
            return true;
    }
    return false;
}

bool scopes_find_function(struct debug_info *info, const struct functions *functions,
                          uint64_t address, Dwarf_Die *function)
{
    uint64_t offset;
    if (!ranges_find(&functions->ranges, address, &offset) ||
        !dwarf_offdie(functions->dwarf, offset, function))
        return false;
    if (!debug_info_covers(info, function, 0))
        return true;
    /* A function at 0 is live only if it is the one that the symbol table has there. */
    const struct symbol *first = contents_symbol_at(&info->image->contents, 0);
    return first && first->sized && !debug_info_covers(info, function, first->size);
}

bool scopes_step_to_origin(struct debug_info *info, Dwarf_Die *entry)
{
    Dwarf_Die origin;
    if (!debug_info_follow(info, entry, DW_AT_abstract_origin, &origin) &&
        !debug_info_follow(info, entry, DW_AT_specification, &origin))
        return false;
    *entry = origin;
    return true;
}

void scopes_find(struct debug_info *info, const struct functions *functions, uint64_t address,
                 struct scopes *scopes)
{
    Dwarf_Die function;
    scopes->count = 0;
    if (scopes_find_function(info, functions, address, &function))
        scopes_find_within(info, &function, address, scopes);
}

void scopes_find_within(struct debug_info *info, const Dwarf_Die *function, uint64_t address,
                        struct scopes *scopes)
{
    scopes->entries[0] = *function;
    scopes->count = 1;
    descend(info, &scopes->entries[0], address, 1, scopes);
}

uint64_t scopes_declared(struct debug_info *info, Dwarf_Die *function, unsigned name)
{
    Dwarf_Die entry = *function;
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    for (unsigned i = 0; i < ORIGIN_LIMIT; i++) {
        if (dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number) == 0)
            return number;
        if (!scopes_step_to_origin(info, &entry))
            break;
    }
    return UINT64_MAX;
}

struct declaration {
    Dwarf_Die entry;
    const char *name, *linkage_name;
};

static void find_string(struct debug_info *info, Dwarf_Die *entry, unsigned name,
                        const char **string)
{
    Dwarf_Attribute attribute;
    if (!*string)
        *string = debug_info_text(info, dwarf_attr(entry, name, &attribute));
}

static struct declaration find_declaration(struct debug_info *info, Dwarf_Die *entry)
{
    struct declaration found = {.entry = *entry};
    for (unsigned i = 0; i < ORIGIN_LIMIT; i++) {
        find_string(info, &found.entry, DW_AT_name, &found.name);
        find_string(info, &found.entry, DW_AT_linkage_name, &found.linkage_name);
        find_string(info, &found.entry, DW_AT_MIPS_linkage_name, &found.linkage_name);
        if (!scopes_step_to_origin(info, &found.entry))
            break;
    }
    return found;
}

const char *scopes_symbol_name(struct debug_info *info, Dwarf_Die *function)
{
    struct declaration declaration = find_declaration(info, function);
    return declaration.linkage_name ? declaration.linkage_name : declaration.name;
}

/* The nearest entry around `entry` that qualifies its name. Entries have no link to their parents,
 * but each lies between its ancestor and that ancestor's next sibling. */
static bool find_qualifier(struct debug_info *info, Dwarf_Die *entry, Dwarf_Die *qualifier)
{
    Dwarf_Off wanted = dwarf_dieoffset(entry);
    Dwarf_Die ancestor, child;
    if (!dwarf_diecu(entry, &ancestor, NULL, NULL) || scopes_is_of_c(&ancestor))
        return false;
    bool found = false;
    while (debug_info_first_child(info, &ancestor, &child)) {
        do
            ancestor = child;
        while (debug_info_next_child(info, &child) && dwarf_dieoffset(&child) <= wanted);
        if (dwarf_dieoffset(&ancestor) >= wanted)
            break;
        if (!scopes_is_block(dwarf_tag(&ancestor))) {
            *qualifier = ancestor;
            found = true;
        }
    }
    return found;
}

static void add_text(struct spelling *spelling, const char *text)
{
    spelling_add(spelling, text, strlen(text));
}

/* gcc gives no mangled name to what has internal linkage, so we qualify that ourselves. */
static void add_qualifiers(struct debug_info *info, struct declaration *inner, unsigned depth,
                           struct spelling *spelling)
{
    Dwarf_Die entry;
    if (depth == QUALIFIER_LIMIT || !find_qualifier(info, &inner->entry, &entry))
        return;
    struct declaration outer = find_declaration(info, &entry);
    if (!outer.linkage_name || !spell_mangled(spelling, outer.linkage_name)) {
        spelling->length = 0;
        add_qualifiers(info, &outer, depth + 1, spelling);
        if (outer.name)
            add_text(spelling, outer.name);
        else if (dwarf_tag(&entry) == DW_TAG_namespace)
            add_text(spelling, "(anonymous namespace)");
        else if (inner->name && strncmp(inner->name, "operator()", strlen("operator()")) == 0)
            add_text(spelling, "{lambda}");
        else
            add_text(spelling, "{unnamed type}");
    }
    add_text(spelling, "::");
}

bool scopes_spell(struct debug_info *info, Dwarf_Die *scope, const char *symbol,
                  struct spelling *spelling)
{
    struct declaration function = find_declaration(info, scope);
    if ((function.linkage_name && spell_mangled(spelling, function.linkage_name)) ||
        (symbol && spell_mangled(spelling, symbol)))
        return true;
    if (!function.name || !*function.name)
        return false;
    spelling->length = 0;
    /* A plain symbol means extern "C", which is spelled alike without debug information. */
    if (!symbol || strncmp(symbol, "_Z", 2) == 0)
        add_qualifiers(info, &function, 0, spelling);
    add_text(spelling, function.name);
    return true;
}
