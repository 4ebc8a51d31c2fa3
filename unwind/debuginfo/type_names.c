/* Types as their source spells them. C puts part of one before the absent name, and part after. */
#include "unwind/debuginfo/reader.h"

#include <dwarf.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { PART_BUDGET = 256, NAME_LENGTH_LIMIT = 1024 };

struct speller {
    struct reader *reader;
    unsigned budget;
    struct spelling text, scratch;
};

static void add(struct speller *speller, const char *text)
{
    spelling_add(&speller->text, text, strlen(text));
}

static void add_word(struct speller *speller, const char *word)
{
    const struct spelling *text = &speller->text;
    if (text->length && !strchr("*&([ ", text->text[text->length - 1]))
        add(speller, " ");
    add(speller, word);
}

static const char *qualifier_of(int tag)
{
    return tag == DW_TAG_const_type      ? "const"
           : tag == DW_TAG_volatile_type ? "volatile"
           : tag == DW_TAG_restrict_type ? "restrict"
           : tag == DW_TAG_atomic_type   ? "_Atomic"
                                         : NULL;
}

static const char *mark_of(int tag)
{
    return tag == DW_TAG_pointer_type            ? "*"
           : tag == DW_TAG_reference_type        ? "&"
           : tag == DW_TAG_rvalue_reference_type ? "&&"
           : tag == DW_TAG_ptr_to_member_type    ? "::*"
                                                 : NULL;
}

static bool has_suffix(int tag)
{
    return tag == DW_TAG_array_type || tag == DW_TAG_subroutine_type;
}

/* What a type is derived from, or NULL for void. */
static Dwarf_Die *inner_of(struct speller *speller, Dwarf_Die *die, Dwarf_Die *inner)
{
    return find_type_of(speller->reader, die, inner) ? inner : NULL;
}

/* The tag beneath qualifiers, or 0 for a type that has a name. */
static int form_of(struct speller *speller, const Dwarf_Die *die)
{
    Dwarf_Die at = die ? *die : (Dwarf_Die){0};
    for (unsigned i = 0; die && i < 4 && !debug_info_name(speller->reader->info, &at); i++) {
        if (!qualifier_of(dwarf_tag(&at)))
            return dwarf_tag(&at);
        die = inner_of(speller, &at, &at);
    }
    return 0;
}

static void add_name(struct speller *speller, Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    const char *keyword = tag == DW_TAG_union_type         ? "union"
                          : tag == DW_TAG_enumeration_type ? "enum"
                          : scopes_is_class(tag)           ? "struct"
                                                           : NULL;
    bool has_name = scopes_spell(speller->reader->info, die, NULL, &speller->scratch);
    if (keyword && (!has_name || scopes_is_of_c(die)))
        add_word(speller, keyword);
    add_word(speller, has_name ? speller->scratch.text : keyword ? "{...}" : "?");
}

static void add_prefix(struct speller *speller, Dwarf_Die *die)
{
    Dwarf_Die room;
    if (!die || speller->budget == 0) {
        add_word(speller, die ? "..." : "void");
        return;
    }
    speller->budget--;
    int tag = debug_info_name(speller->reader->info, die) ? 0 : dwarf_tag(die);
    const char *qualifier = qualifier_of(tag), *mark = mark_of(tag);
    if (!qualifier && !mark && !has_suffix(tag)) {
        add_name(speller, die);
        return;
    }
    Dwarf_Die *inner = inner_of(speller, die, &room);
    int form = form_of(speller, inner);
    /* An array's qualifier is repeated on its elements. */
    if (qualifier && !mark_of(form) && form != DW_TAG_array_type)
        add_word(speller, qualifier);
    add_prefix(speller, inner);
    if (mark && has_suffix(form))
        add_word(speller, "(");
    if (mark || (qualifier && mark_of(form)))
        add_word(speller, mark ? mark : qualifier);
}

static void add_type(struct speller *speller, Dwarf_Die *die, unsigned dimension);

static void add_parameters(struct speller *speller, Dwarf_Die *function)
{
    struct debug_info *info = speller->reader->info;
    const char *separator = "";
    Dwarf_Die child, type;
    add(speller, "(");
    for (bool more = debug_info_first_child(info, function, &child); more && speller->budget;
         more = debug_info_next_child(info, &child), separator = ", ") {
        add(speller, separator);
        if (dwarf_tag(&child) == DW_TAG_formal_parameter)
            add_type(speller, inner_of(speller, &child, &type), 0);
        else
            add(speller, "...");
    }
    add(speller, *separator ? ")" : "void)");
}

static void add_bounds(struct speller *speller, Dwarf_Die *die, unsigned dimension)
{
    const struct type *array = read_type(speller->reader, die);
    for (const struct entry *own = array->entry; array->entry == own && own;
         array = array->target) {
        char bound[32] = "[]";
        if (array->has_count)
            snprintf(bound, sizeof bound, "[%" PRIu64 "]", array->count);
        const struct spelling *text = &speller->text;
        bool follows_word = text->length && !strchr("*&)]", text->text[text->length - 1]);
        if (array->dimension >= dimension)
            (follows_word ? add_word : add)(speller, bound);
    }
}

static void add_suffix(struct speller *speller, Dwarf_Die *die, unsigned dimension)
{
    int tag =
        die && speller->budget && !debug_info_name(speller->reader->info, die) ? dwarf_tag(die) : 0;
    Dwarf_Die room;
    if (!qualifier_of(tag) && !mark_of(tag) && !has_suffix(tag))
        return;
    speller->budget--;
    Dwarf_Die *inner = inner_of(speller, die, &room);
    if (mark_of(tag) && has_suffix(form_of(speller, inner)))
        add(speller, ")");
    if (tag == DW_TAG_array_type)
        add_bounds(speller, die, dimension);
    if (tag == DW_TAG_subroutine_type)
        add_parameters(speller, die);
    add_suffix(speller, inner, 0);
}

static void add_type(struct speller *speller, Dwarf_Die *die, unsigned dimension)
{
    Dwarf_Die element;
    const struct type *type = die && speller->budget ? read_type(speller->reader, die) : NULL;
    if (type && type->is_rust && type->kind == TYPE_ARRAY) {
        char bound[32];
        speller->budget--;
        snprintf(bound, sizeof bound, "; %" PRIu64 "]", type->count);
        add(speller, "[");
        add_type(speller, inner_of(speller, die, &element), 0);
        add(speller, bound);
        return;
    }
    add_prefix(speller, die);
    add_suffix(speller, die, dimension);
}

static const void *answer_name(struct reader *reader, const struct question *question)
{
    const struct type *type = question->subjects[0];
    Dwarf_Die die = type->entry->die;
    struct speller speller = {.reader = reader, .budget = PART_BUDGET};
    add_type(&speller, &die, type->dimension);
    if (speller.text.length > NAME_LENGTH_LIMIT)
        memcpy(speller.text.text + NAME_LENGTH_LIMIT, "...", sizeof "...");
    return reader_text(reader, speller.text.text);
}

const char *catalog_type_name(struct catalog *catalog, const struct type *type)
{
    return type->entry
               ? catalog_ask(catalog, (struct question){answer_name, .image = type->entry->image,
                                                        .subjects = {type}})
               : NULL;
}
