/* The symbols of variables, which an image's own index leaves out. */
#include "unwind/debuginfo/reader.h"
#include "unwind/elf/private.h"
#include "unwind/elf/symbols.h"

#include <stdlib.h>

static bool start_walk(struct reader *reader, struct symbol_walk *walk)
{
    bool started = symbols_start(walk, reader->image);
    if (!started)
        reader_starve(reader);
    return started;
}

bool find_thread_local(struct reader *reader, const char *name, uint64_t *offset)
{
    struct symbol_walk walk;
    bool found = false;
    if (!start_walk(reader, &walk))
        return false;
    walk.prefix = name;
    for (struct symbol_entry entry; symbols_next(&walk, &entry);) {
        if (entry.type != STT_TLS || !symbol_is_named(entry.name, name))
            continue;
        if (found && *offset != entry.value)
            return false;
        *offset = entry.value;
        found = true;
    }
    return found;
}

bool find_variable_symbol(struct reader *reader, const char *name, uint64_t *address)
{
    struct symbol_walk walk;
    if (!start_walk(reader, &walk))
        return false;
    walk.prefix = name;
    for (struct symbol_entry entry; symbols_next(&walk, &entry);) {
        *address = entry.value;
        if ((entry.type == STT_OBJECT || entry.type == STT_NOTYPE) && !entry.old_version &&
            (entry.binding != STB_LOCAL || entry.type == STT_NOTYPE) &&
            symbol_is_named(entry.name, name))
            return true;
    }
    return false;
}

static const void *answer_symbol(struct reader *reader, const struct question *question)
{
    uint64_t address;
    return image_intact(reader->image) &&
                   (!question->numbers[0] || image_exports(reader->image, question->text)) &&
                   find_variable_symbol(reader, question->text, &address)
               ? reader_copy(reader, &address, sizeof address)
               : NULL;
}

const uint64_t *catalog_symbol(struct catalog *catalog, struct image *image, const char *name,
                               bool exported)
{
    return catalog_ask(catalog,
                       (struct question){answer_symbol, .takes_locks = true, .image = image,
                                         .numbers = {exported}, .text = name});
}

static int by_address(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static const void *answer_table(struct reader *reader, const struct question *question)
{
    (void)question;
    struct symbol_walk walk;
    struct array symbols = {0};
    if (!image_intact(reader->image) || !start_walk(reader, &walk))
        return NULL;
    for (struct symbol_entry entry; symbols_next(&walk, &entry);) {
        struct symbol symbol = {.address = entry.value, .size = entry.size, .name = entry.name};
        /* Where a pointer to a function leads to a descriptor, that has the function's symbol. */
        if (entry.type == STT_FUNC && reader->image->abi->descriptors)
            symbol.size = 1;
        else if (entry.type != STT_OBJECT || entry.size == 0)
            continue;
        if (!reader_push(reader, &symbols, &symbol, sizeof symbol))
            return NULL;
    }
    if (symbols.count)
        qsort(symbols.items, symbols.count, sizeof(struct symbol), by_address);
    return reader_copy(reader, &symbols, sizeof symbols);
}

static uint64_t start_of_symbol(const void *symbols, size_t index)
{
    return ((const struct symbol *)symbols)[index].address;
}

const struct symbol *catalog_data_symbol_at(struct catalog *catalog, struct image *image,
                                            uint64_t address)
{
    const struct array *table =
        catalog_ask(catalog, (struct question){answer_table, .takes_locks = true, .image = image});
    size_t count =
        table ? count_starting_by(table->items, table->count, address, start_of_symbol) : 0;
    const struct symbol *symbol = count ? (const struct symbol *)table->items + count - 1 : NULL;
    return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}
