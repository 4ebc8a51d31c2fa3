#include "unwind/elf/twins.h"

#include "unwind/array.h"
#include "unwind/elf/private.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static uint64_t start_of_twin(const void *symbols, size_t index)
{
    return ((const struct symbol *)symbols)[index].address;
}

/* Of the first `end` twins, the last ones that start at `address`. */
static struct twins group_before(const struct image *image, size_t end, uint64_t address)
{
    const struct symbol *all = image->twins.items;
    size_t first = end;
    while (first > 0 && all[first - 1].address == address)
        first--;
    return first < end ? (struct twins){all + first, end - first} : (struct twins){0};
}

struct twins twins_at(const struct image *image, uint64_t address)
{
    const struct symbol *symbol =
        image->twins.count ? contents_symbol_at(&image->contents, address) : NULL;
    if (!symbol)
        return (struct twins){0};
    size_t end =
        count_starting_by(image->twins.items, image->twins.count, symbol->address, start_of_twin);
    return group_before(image, end, symbol->address);
}

static size_t stem_length(const char *name)
{
    return *name ? 1 + strcspn(name + 1, ".@") : 0;
}

static bool is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* Rust's old mangling has dots of its own. */
static size_t name_length(const char *name)
{
    const char *hash = is_mangled(name) ? strstr(name, "17h") : NULL;
    return hash ? (size_t)(hash - name) + stem_length(hash) : stem_length(name);
}

bool symbol_answers_to(const char *symbol, const char *name)
{
    size_t length = name_length(symbol);
    if (is_mangled(name) || !is_mangled(symbol))
        return length == name_length(name) && memcmp(symbol, name, length) == 0;
    /* gcc gives no mangled name to what has internal linkage. */
    char word[256];
    int size = (int)strcspn(name, "<");
    return snprintf(word, sizeof word, "%d%.*s", size, size, name) < (int)sizeof word &&
           strstr(symbol, word);
}

struct kept_name {
    struct kept_name *next;
    char text[];
};

const char *twins_keep_name(struct image *image, const char *name)
{
    struct kept_name *kept = image->kept_names;
    while (kept && strcmp(kept->text, name) != 0)
        kept = kept->next;
    if (kept)
        return kept->text;
    size_t size = strlen(name) + 1;
    if (!(kept = image_allocate(image, sizeof *kept + size)))
        return NULL;
    memcpy(kept->text, name, size);
    kept->next = image->kept_names;
    while (!atomic_compare_exchange_weak(&image->kept_names, &kept->next, kept))
        continue;
    return kept->text;
}

/* Libraries give a function further names that are weak, reserved or of an old version. */
static bool may_be_own_function(const struct symbol_entry *entry)
{
    const char *name = entry->name, *version = strchr(name, '@');
    bool is_reserved = name[0] == '_' && (name[1] == '_' || isupper((unsigned char)name[1]));
    return entry->type == STT_FUNC && entry->size && !entry->old_version &&
           (!version || version[1] == '@') &&
           (is_mangled(name) || (entry->binding != STB_WEAK && !is_reserved));
}

/* A constructor or a destructor has several symbols, which differ in the digit after C or D. */
static bool is_same_function(const char *a, const char *b)
{
    size_t length = name_length(a), same = 0;
    if (length != name_length(b))
        return false;
    while (same < length && a[same] == b[same])
        same++;
    return same == length || (is_mangled(a) && same > 0 && strchr("CD", a[same - 1]) &&
                              isdigit((unsigned char)a[same]) && isdigit((unsigned char)b[same]) &&
                              memcmp(a + same + 1, b + same + 1, length - same - 1) == 0);
}

bool twins_offer(struct image *image, const struct symbol_entry *entry, struct symbol symbol)
{
    struct twins group = group_before(image, image->twins.count, symbol.address);
    bool is_new = may_be_own_function(entry) && group.count < TWIN_LIMIT;
    for (size_t i = 0; is_new && i < group.count; i++)
        is_new = !is_same_function(group.symbols[i].name, symbol.name);
    if (!is_new)
        return true;
    const char *version = strchr(symbol.name, '@');
    if (version)
        symbol.name = image_copy_string(image, symbol.name, (size_t)(version - symbol.name));
    return symbol.name && array_push(&image->twins, &symbol, sizeof symbol);
}

void twins_close_group(struct image *image, uint64_t address)
{
    image->twins.count -= group_before(image, image->twins.count, address).count == 1;
}
