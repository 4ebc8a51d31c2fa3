#include "server/os/linux/loadable.h"

#include "unwind/elf/listed.h"

#include <ctype.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>

enum { MODULE_LIMIT = 4096, NAME_SIZE = 56, STRUCT_SIZE = 1536 };
enum { SYMBOL_LIMIT = 1 << 18, NAMES_SIZE_LIMIT = 8 << 20, CODE_SIZE_LIMIT = 128 << 20 };

struct loadable {
    struct target_module *module; /* in the list */
    uint64_t links;               /* in its struct module, where the name follows them */
    uint64_t table_at, table;     /* a pointer to its symbols, and its value */
    char name[NAME_SIZE];
};

static bool read_name(struct guest_reader *reader, uint64_t links, char name[NAME_SIZE])
{
    return guest_text(reader, links + 2 * reader->word, name, NAME_SIZE) && isalnum((uint8_t)*name);
}

static uint64_t find_list(const struct kernel *kernel, struct guest_reader *reader)
{
    struct candidates found;
    char name[NAME_SIZE];
    kernel_find_variable(kernel, reader, NULL, "print_modules", &found);
    for (size_t i = 0; i < found.count; i++) {
        uint64_t head = found.addresses[i], first = guest_pointer(reader, head);
        if (first && first != head && guest_word(reader, first + reader->word) == head &&
            read_name(reader, first, name))
            return head;
    }
    return 0;
}

/* A struct mod_kallsyms: the symbols, their count, and their names. */
static bool is_table(struct guest_reader *reader, uint64_t table)
{
    uint64_t symbols = guest_pointer(reader, table),
             count = guest_int(reader, table + reader->word);
    return symbols && count > 1 && count < SYMBOL_LIMIT &&
           guest_word(reader, table + 2 * reader->word) > symbols &&
           guest_word(reader, table + 2 * reader->word) - symbols < NAMES_SIZE_LIMIT * UINT64_C(4);
}

/* The table that stays follows the pointer. While the module starts, that leads to a fuller one. */
static uint64_t find_table_pointer(struct guest_reader *reader, uint64_t links)
{
    for (uint64_t at = links; at < links + STRUCT_SIZE; at += reader->word) {
        if (guest_pointer(reader, at) && is_table(reader, at + reader->word) &&
            is_table(reader, guest_word(reader, at)))
            return at;
    }
    return 0;
}

/* Each piece of its memory is told by a base, and a size soon after. */
static struct address_range piece_at(struct guest_reader *reader, uint64_t links, uint64_t end,
                                     uint64_t address)
{
    enum { SMALLEST_PAGE = 4096, SIZE_WITHIN = 3 };
    for (uint64_t at = links; at < end; at += reader->word) {
        uint64_t base = guest_pointer(reader, at);
        for (uint64_t i = 0; base && base % SMALLEST_PAGE == 0 && i < SIZE_WITHIN * reader->word;
             i += 4) {
            uint32_t size = guest_int(reader, at + reader->word + i);
            if (size % SMALLEST_PAGE == 0 && size < CODE_SIZE_LIMIT && address - base < size)
                return (struct address_range){base, base + size};
        }
    }
    return (struct address_range){0};
}

/* Gives their number. `*names_size` is where the last of their names begins. */
static size_t read_functions(struct guest_reader *reader, uint64_t symbols, size_t count,
                             struct listed_function *functions, size_t *names_size)
{
    bool is_wide = reader->word == 8;
    size_t size = is_wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym), found = 0;
    do
        guest_wish(reader, symbols, count * size);
    while (guest_fetch(reader));
    for (uint64_t at = symbols; at < symbols + count * size; at += size) {
        uint64_t info =
            at + (is_wide ? offsetof(Elf64_Sym, st_info) : offsetof(Elf32_Sym, st_info));
        struct listed_function function = {guest_word(reader, at + reader->word),
                                           guest_word(reader, at + 2 * reader->word),
                                           guest_int(reader, at)};
        if (ELF32_ST_TYPE(guest_number(reader, info, 1)) != STT_FUNC || function.size == 0 ||
            function.name >= NAMES_SIZE_LIMIT)
            continue;
        functions[found++] = function;
        *names_size = function.name > *names_size ? function.name : *names_size;
    }
    return found;
}

/* Stubs that lead to the kernel have no symbols, but lie in the same piece. */
static struct target_module *open_piece(const struct kernel *kernel, struct guest_reader *reader,
                                        const struct loadable *loadable, uint64_t end,
                                        const uint64_t *address)
{
    enum { LAST_NAME_SIZE = 512 };
    uint64_t table = loadable->table, strings = guest_word(reader, table + 2 * reader->word);
    size_t count = guest_int(reader, table + reader->word), names_size = 0;
    struct listed_function *functions = calloc(count, sizeof *functions);
    if (!guest_check_memory(reader, functions))
        return NULL;
    count = read_functions(reader, guest_word(reader, table), count, functions, &names_size);
    struct address_range code =
        piece_at(reader, loadable->links, end, address ? *address : functions[0].address);
    char *names = calloc(names_size + LAST_NAME_SIZE, 1), path[NAME_SIZE + sizeof ".ko"];
    struct target_module *module = NULL;
    snprintf(path, sizeof path, "%s.ko", loadable->name);
    if (guest_check_memory(reader, names) && code.end &&
        guest_bytes(reader, strings, names, names_size) &&
        guest_text(reader, strings + names_size, names + names_size, LAST_NAME_SIZE)) {
        struct span held = {.bytes = (uint8_t *)names, .size = names_size + LAST_NAME_SIZE};
        module = kernel_module_from_list(kernel, reader, path,
                                         &(struct function_list){&code, 1, functions, count, held});
    }
    free(names);
    free(functions);
    return module;
}

static bool is_open(const struct kernel *kernel, uint64_t links)
{
    const struct loadable *loadables = kernel->loadables.items;
    for (size_t i = 0; i < kernel->loadables.count; i++) {
        if (loadables[i].links == links)
            return true;
    }
    return false;
}

/* Gives whether it has opened the module. */
static bool try_module(struct kernel *kernel, struct guest_reader *reader, uint64_t links,
                       const uint64_t *address)
{
    struct loadable loadable = {.links = links};
    if ((address ? !piece_at(reader, links, links + STRUCT_SIZE, *address).end
                 : is_open(kernel, links)) ||
        !read_name(reader, links, loadable.name) ||
        !(loadable.table_at = find_table_pointer(reader, links)))
        return false;
    loadable.table = guest_word(reader, loadable.table_at);
    if (!(loadable.module = open_piece(kernel, reader, &loadable, loadable.table_at, address)))
        return false;
    if (!modules_add(kernel->list, loadable.module, reader->error))
        return !(reader->failed = true);
    if (!guest_check_memory(reader, array_push(&kernel->loadables, &loadable, sizeof loadable)))
        modules_remove(kernel->list, kernel->list->count - 1);
    kernel->list->generation++;
    return true;
}

bool loadables_find(struct module_list *list, struct source *source, const uint64_t *address,
                    struct error *error)
{
    struct kernel *kernel = kernel_of(list);
    struct guest_reader reader = guest_reader_of(source, error);
    if (!kernel->loadable_list)
        kernel->loadable_list = find_list(kernel, &reader);
    uint64_t head = kernel->loadable_list;
    uint64_t links = head ? guest_pointer(&reader, head) : 0;
    for (size_t i = 0; links && links != head && i < MODULE_LIMIT; i++) {
        if (try_module(kernel, &reader, links, address) && address)
            break;
        links = guest_pointer(&reader, links);
    }
    return !reader.failed;
}

void loadables_confirm(struct kernel *kernel, struct guest_reader *reader)
{
    struct loadable *loadables = kernel->loadables.items;
    for (size_t i = kernel->loadables.count; i-- > 0;) {
        const struct loadable *loadable = &loadables[i];
        char name[NAME_SIZE];
        uint64_t before = guest_pointer(reader, loadable->links + reader->word);
        if (guest_word(reader, before) == loadable->links &&
            guest_word(reader, loadable->table_at) == loadable->table &&
            read_name(reader, loadable->links, name) && strcmp(name, loadable->name) == 0)
            continue;
        modules_remove(kernel->list, modules_index_of(kernel->list, loadable->module));
        loadables[i] = loadables[--kernel->loadables.count];
    }
}
