/* From a name to addresses. */
#include "unwind/debuginfo/by_name.h"

#include "unwind/elf/private.h"
#include "unwind/elf/symbols.h"

#include <ctype.h>
#include <string.h>

static bool is_cold_part(const char *symbol)
{
    const char *cold = strstr(symbol, ".cold");
    return cold && (!cold[strlen(".cold")] || cold[strlen(".cold")] == '.');
}

/* Removes template arguments and ABI tags, unless the brackets belong to an operator. */
static void drop_brackets(char *name)
{
    const char *operator_name = strstr(name, "::operator");
    char *kept = name;
    unsigned depth = 0;
    for (const char *next = name; *next; next++) {
        bool literal = !depth && operator_name && next >= operator_name;
        if (!literal && (*next == '<' || *next == '['))
            depth++;
        else if (depth && (*next == '>' || *next == ']'))
            depth--;
        else if (!depth)
            *kept++ = *next;
    }
    *kept = '\0';
}

static enum match match_spelling(const char *spelled, const char *name)
{
    size_t length = strlen(spelled), wanted = strlen(name);
    if (length < wanted || strcmp(spelled + length - wanted, name) != 0)
        return MATCH_NONE;
    if (length == wanted)
        return MATCH_WHOLE;
    return spelled[length - wanted - 1] == ':' ? MATCH_INNER : MATCH_NONE;
}

enum match by_name_match(struct spelling *function, const char *name)
{
    enum match match = match_spelling(function->text, name);
    if (match != MATCH_NONE)
        return match;
    drop_brackets(function->text);
    return match_spelling(function->text, name);
}

void by_name_find_clue(const char *name, struct spelling *clue)
{
    const char *colon = strrchr(name, ':');
    const char *word = colon ? colon + 1 : name;
    size_t length = 0;
    while (isalnum((unsigned char)word[length]) || word[length] == '_')
        length++;
    /* Operators, built-in types and much of std are abbreviated. */
    bool literal = !word[length] && !strstr(name, "operator") && !strstr(name, "std::");
    clue->length = 0;
    spelling_add(clue, word, literal ? length : 0);
}

static enum match match_function(const char *symbol, const char *name, const char *clue)
{
    if (symbol_is_named(symbol, name))
        return MATCH_WHOLE;
    if (!strstr(symbol, clue) || is_cold_part(symbol))
        return MATCH_NONE;
    struct spelling spelling;
    spell_symbol(&spelling, symbol);
    return by_name_match(&spelling, name);
}

static size_t add_function(const struct image *image, struct symbol symbol, struct symbol *found,
                           size_t count, size_t limit)
{
    for (size_t i = 0; i < count; i++) {
        if (found[i].address == symbol.address)
            return count;
    }
    /* The index knows a label's extent and instruction set. */
    const struct symbol *indexed = contents_symbol_at(&image->contents, symbol.address);
    if (indexed && indexed->address == symbol.address)
        symbol = *indexed;
    else if (indexed && !symbol.sized)
        symbol.isa = indexed->isa;
    if (count < limit)
        found[count++] = symbol;
    return count;
}

static size_t find_functions(struct image *image, const char *name, bool are_indirect,
                             struct symbol *found, size_t limit)
{
    struct symbol_walk walk;
    if (!*name || !image_prepare(image, PART_SYMBOLS) || !image_intact(image) ||
        !symbols_start(&walk, image))
        return 0;
    struct spelling clue;
    by_name_find_clue(name, &clue);
    enum match closest = MATCH_INNER;
    size_t count = 0;
    struct symbol symbol;
    for (struct symbol_entry entry; symbols_next(&walk, &entry);) {
        if ((entry.type == STT_GNU_IFUNC) != are_indirect ||
            !symbols_describe(image, &entry, &symbol))
            continue;
        enum match match = match_function(entry.name, name, clue.text);
        if (match > closest) {
            closest = match;
            count = 0;
        }
        if (match == closest)
            count = add_function(image, symbol, found, count, limit);
    }
    return count;
}

size_t image_find_functions(struct image *image, const char *name, struct symbol *found,
                            size_t limit)
{
    return find_functions(image, name, false, found, limit);
}

size_t image_find_resolvers(struct image *image, const char *name, struct symbol *found,
                            size_t limit)
{
    return find_functions(image, name, true, found, limit);
}

bool image_find_symbol(struct image *image, const char *name, uint64_t *address)
{
    struct symbol_walk walk;
    if (!*name || !image_intact(image) || !symbols_start(&walk, image))
        return false;
    walk.prefix = name;
    bool found = false;
    for (struct symbol_entry entry; symbols_next(&walk, &entry);) {
        if (entry.type == STT_FILE || entry.type == STT_TLS || !symbol_is_named(entry.name, name))
            continue;
        struct symbol code;
        *address = symbols_describe(image, &entry, &code) ? code.address : entry.value;
        found = true;
        if (entry.binding != STB_LOCAL && !entry.old_version)
            break;
    }
    return found;
}

static bool has_dynamic_symbol(const struct image *image, const char *name, bool defined)
{
    const struct symbol_table *table = &image->dynamic_symbols;
    for (size_t i = 0; i < symbol_table_count(table); i++) {
        struct symbol_entry entry = symbol_table_entry(table, i);
        if (entry.defined == defined && symbol_is_named(entry.name, name))
            return true;
    }
    return false;
}

bool image_imports(struct image *image, const char *name)
{
    return has_dynamic_symbol(image, name, false);
}

bool image_exports(struct image *image, const char *name)
{
    return has_dynamic_symbol(image, name, true);
}
