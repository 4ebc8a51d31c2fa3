#include "unwind/elf/symbols.h"

#include "unwind/elf/labels.h"
#include "unwind/elf/overlays.h"
#include "unwind/elf/plt.h"
#include "unwind/elf/private.h"
#include "unwind/elf/twins.h"

#include <stdlib.h>
#include <string.h>

/* Symbols are sorted by these, which are small, and read again in that order. */
struct key {
    uint64_t address;
    uint32_t table, index;
};

struct candidate {
    struct symbol_entry entry;
    struct symbol symbol;
};

bool symbols_start(struct symbol_walk *walk, struct image *image)
{
    struct symbol_table full = symbol_table_by_section(&image->file, SHT_SYMTAB);
    /* What `strip -x` or `--keep-symbol` leaves is less than the debug file has. */
    const struct elf_file *debug_file = image_debug_file(image);
    if (!debug_file)
        return false;
    struct symbol_table separate = symbol_table_by_section(debug_file, SHT_SYMTAB);
    *walk =
        (struct symbol_walk){.tables = {separate.entries.size > full.entries.size ? separate : full,
                                        image->dynamic_symbols}};
    return true;
}

bool symbols_next(struct symbol_walk *walk, struct symbol_entry *entry)
{
    for (; walk->table < SYMBOL_TABLE_COUNT; walk->table++, walk->index = 0) {
        const struct symbol_table *table = &walk->tables[walk->table];
        for (size_t count = symbol_table_count(table); walk->index < count;) {
            if (walk->prefix &&
                (walk->index = symbol_table_seek(table, walk->index, walk->prefix)) == count)
                break;
            *entry = symbol_table_entry(table, walk->index++);
            if (entry->defined)
                return true;
        }
    }
    return false;
}

bool symbol_is_named(const char *symbol, const char *name)
{
    size_t length = strlen(name);
    return strncmp(symbol, name, length) == 0 && (!symbol[length] || symbol[length] == '@');
}

static bool is_function(const struct symbol_entry *entry)
{
    return entry->type == STT_FUNC || entry->type == STT_GNU_IFUNC;
}

/* How much code can follow `address`. */
static uint64_t room_after(const struct image *image, const Elf64_Shdr *section, uint64_t address)
{
    if (section && section->sh_flags & SHF_EXECINSTR)
        return address - section->sh_addr < section->sh_size
                   ? section->sh_size - (address - section->sh_addr)
                   : 0;
    const struct segment *segment = contents_segment_at(&image->contents, address);
    return segment && segment->executable ? segment->size - (address - segment->address) : 0;
}

/* Looks at no name, so that a table's strings are touched only where they must be. */
static bool locate(const struct image *image, const struct symbol_entry *entry,
                   struct symbol *symbol)
{
    *symbol = (struct symbol){entry->value, entry->size, entry->name, .sized = entry->size != 0};
    if (is_function(entry)) {
        if (!image_code_address(image, entry->value, symbol))
            return false;
    } else if (entry->type != STT_NOTYPE || !entry->section ||
               !(entry->section->sh_flags & SHF_EXECINSTR)) {
        return false;
    }
    if (entry->other & image->abi->isa_in_other)
        symbol->isa = 1;
    if (image->abi->local_entry)
        symbol->local_entry = image->abi->local_entry(entry->other);
    if (!symbol->sized)
        symbol->size = room_after(image, entry->section, symbol->address);
    return symbol->size != 0 && symbol->address + symbol->size > symbol->address;
}

static bool is_mapping_symbol(const struct image *image, const struct symbol_entry *entry)
{
    return image->abi->mapping_letters && entry->type == STT_NOTYPE && entry->name[0] == '$';
}

static bool has_real_name(const struct image *image, const struct symbol_entry *entry)
{
    bool is_local_label = entry->type == STT_NOTYPE && strncmp(entry->name, ".L", 2) == 0;
    return entry->name[0] && !is_local_label && !is_mapping_symbol(image, entry);
}

bool symbols_describe(const struct image *image, const struct symbol_entry *entry,
                      struct symbol *symbol)
{
    return locate(image, entry, symbol) && has_real_name(image, entry);
}

/* Higher for the alias that a programmer would have written: `puts` rather than `_IO_puts`. */
static uint32_t merit(const struct candidate *candidate)
{
    const struct symbol_entry *entry = &candidate->entry;
    size_t length = strcspn(entry->name, "@"), underscores = strspn(entry->name, "_");
    bool old_version =
        entry->old_version || (entry->name[length] && entry->name[length + 1] != '@');
    uint32_t merit = candidate->symbol.sized;
    merit = merit << 1 | is_function(entry);
    merit = merit << 1 | (entry->binding != STB_LOCAL);
    merit = merit << 1 | !old_version;
    merit = merit << 2 | (uint32_t)(underscores < 3 ? 3 - underscores : 0);
    merit = merit << 1 | (entry->binding != STB_WEAK);
    return merit << 16 | (uint32_t)(length < UINT16_MAX ? UINT16_MAX - length : 0);
}

/* A radix sort: a kernel has some 100,000 symbols. Gives whichever array holds the result. */
static struct key *sort_keys(struct key *keys, struct key *spare, size_t count)
{
    uint64_t varying = 0;
    for (size_t i = 0; i < count; i++)
        varying |= keys[i].address ^ keys[0].address;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(uint8_t)(varying >> shift))
            continue;
        size_t starts[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(uint8_t)(keys[i].address >> shift) + 1]++;
        for (size_t digit = 1; digit <= UINT8_MAX; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[starts[(uint8_t)(keys[i].address >> shift)]++] = keys[i];
        struct key *sorted = spare;
        spare = keys;
        keys = sorted;
    }
    return keys;
}

struct builder {
    struct image *image;
    struct symbol_walk walk;
    struct symbol *symbols;
    size_t count;
    uint64_t covered_end; /* of the sized symbols so far */
    uint8_t isa;          /* by the last mapping symbol */
    bool has_local_names;
    bool out_of_memory;
};

static void note_mapping_symbol(struct builder *builder, const char *name)
{
    const char *letters = builder->image->abi->mapping_letters;
    const char *letter = name[1] ? strchr(letters, name[1]) : NULL;
    if (letter)
        builder->isa = (uint8_t)(letter - letters);
}

/* The best of `count` symbols at one address. False if none has a name. */
static bool choose(struct builder *builder, const struct key *keys, size_t count,
                   struct candidate *best)
{
    bool chosen = false;
    for (size_t i = 0; i < count; i++) {
        struct candidate next = {
            .entry = symbol_table_entry(&builder->walk.tables[keys[i].table], keys[i].index)};
        if (is_mapping_symbol(builder->image, &next.entry))
            note_mapping_symbol(builder, next.entry.name);
        if (!symbols_describe(builder->image, &next.entry, &next.symbol) ||
            next.symbol.address != keys[i].address)
            continue;
        builder->has_local_names |= next.entry.binding == STB_LOCAL;
        if (count > 1 && !twins_offer(builder->image, &next.entry, next.symbol))
            builder->out_of_memory = true;
        if (!chosen || merit(&next) > merit(best))
            *best = next;
        chosen = true;
    }
    twins_close_group(builder->image, keys->address);
    return chosen;
}

static void push(struct builder *builder, struct symbol symbol)
{
    struct symbol *last = builder->count ? &builder->symbols[builder->count - 1] : NULL;
    if (last && !last->sized && last->size > symbol.address - last->address)
        last->size = symbol.address - last->address;
    builder->symbols[builder->count++] = symbol;
}

static bool append(struct builder *builder, const struct candidate *candidate)
{
    struct symbol symbol = candidate->symbol;
    if (!symbol.sized && symbol.address < builder->covered_end)
        return true; /* a label inside a function */
    if (symbol.sized && symbol.address + symbol.size > builder->covered_end)
        builder->covered_end = symbol.address + symbol.size;
    if (!is_function(&candidate->entry))
        symbol.isa |= builder->isa;

    if (!plt_rename_label(builder->image, &symbol))
        return false;
    const char *version = symbol.is_stub ? NULL : strchr(symbol.name, '@');
    if (version)
        symbol.name =
            image_copy_string(builder->image, symbol.name, (size_t)(version - symbol.name));
    push(builder, symbol);
    return symbol.name != NULL;
}

static bool build(struct builder *builder, const struct key *keys, size_t count)
{
    builder->symbols = malloc(count * sizeof *builder->symbols);
    if (!builder->symbols)
        return false;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && keys[end].address == keys[first].address)
            end++;
        struct candidate best;
        if (choose(builder, keys + first, end - first, &best) && !append(builder, &best))
            return false;
    }
    return !builder->out_of_memory;
}

static bool add_stored_symbols(struct builder *builder)
{
    struct symbol_walk *walk = &builder->walk;
    size_t limit = 0, count = 0;
    for (size_t i = 0; i < SYMBOL_TABLE_COUNT; i++)
        limit += symbol_table_count(&walk->tables[i]);
    if (!limit)
        return true;
    struct key *keys = calloc(limit, 2 * sizeof *keys);
    if (!keys)
        return false;
    struct symbol symbol;
    for (struct symbol_entry entry; symbols_next(walk, &entry);) {
        if (locate(builder->image, &entry, &symbol) && !overlays_hide(builder->image, &entry))
            keys[count++] =
                (struct key){symbol.address, (uint32_t)walk->table, (uint32_t)walk->index - 1};
    }
    bool built = !count || build(builder, sort_keys(keys, keys + count, count), count);
    free(keys);
    mapping_shed(&walk->tables[0].file->mapping);
    return built;
}

static int compare_addresses(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

/* A stub takes the place of a symbol at its address, which would be a label for the whole table. */
static bool merge_stubs(struct builder *builder, struct symbol *stubs, size_t stub_count)
{
    struct symbol *stored = builder->symbols;
    size_t stored_count = builder->count;
    builder->symbols = malloc((stored_count + stub_count) * sizeof *stored);
    builder->count = 0;
    qsort(stubs, stub_count, sizeof *stubs, compare_addresses);
    for (size_t i = 0, j = 0; builder->symbols && (i < stored_count || j < stub_count);) {
        bool is_stub =
            j < stub_count && (i == stored_count || stubs[j].address <= stored[i].address);
        struct symbol next = is_stub ? stubs[j++] : stored[i++];
        if (!builder->count || builder->symbols[builder->count - 1].address != next.address)
            push(builder, next);
    }
    free(stored);
    return builder->symbols != NULL;
}

static bool add_stubs(struct builder *builder)
{
    struct contents known = {.symbols = builder->symbols, .symbol_count = builder->count};
    struct array stubs = {0};
    bool added = plt_find_stubs(builder->image, &known, &stubs) &&
                 (!stubs.count || merge_stubs(builder, stubs.items, stubs.count));
    free(stubs.items);
    return added;
}

bool symbols_index(struct image *image)
{
    struct builder builder = {.image = image};
    if (!symbols_start(&builder.walk, image) || !add_stored_symbols(&builder) ||
        !add_stubs(&builder)) {
        free(builder.symbols);
        image->twins.count = 0;
        return false;
    }
    const struct elf_file *source = builder.walk.tables[0].file;
    labels_trim(image, builder.symbols, builder.count,
                builder.has_local_names || section_exists(source, ".debug_info"));
    image->contents.symbols = image->symbols = builder.symbols;
    image->contents.symbol_count = builder.count;
    return true;
}
