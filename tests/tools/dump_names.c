/* Answers questions about ELF files: one command on each input line, one line of JSON for each.
 *
 *   dump_names [--sysroot DIR] [--debug-dir DIR]...
 *
 *   open PATH              opens a file, which later commands are about; earlier ones stay open
 *   memory ADDRESS PATH    likewise for a module loaded at ADDRESS, PATH being a copy of its memory
 *   names ADDRESS          the symbol and the places
 *   tables ADDRESS         the unwind tables that have something for the address
 *   functions NAME         the functions that the name means
 *   symbol NAME            the address of a symbol
 *   imports NAME           whether the symbol comes from another module
 *   warnings
 */
#include "arch/registry.h"
#include "unwind/debuginfo/names.h"
#include "unwind/tables/dwarf/cfi.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LIMIT = 1024 };

static struct image *images[LIMIT], *image;
static size_t image_count;
static struct image_search search = {.find_arch = arch_by_elf};

/* Damaged files hold any bytes, and JSON only UTF-8. */
static json_t *text(const char *string)
{
    json_t *valid = string ? json_string(string) : json_null();
    return valid ? valid : json_string("(not UTF-8)");
}

static json_t *describe_symbol(const struct symbol *symbol)
{
    if (!symbol)
        return json_null();
    return json_pack("{s:o, s:I, s:I, s:i, s:i, s:b}", "name", text(symbol->name), "address",
                     (json_int_t)symbol->address, "size", (json_int_t)symbol->size, "isa",
                     symbol->isa, "localEntry", symbol->local_entry, "sized", symbol->sized);
}

static json_t *adopt(struct image *opened, const struct image_error *error)
{
    static const char *const kinds[] = {"absent", "invalid", "noMemory"};
    if (!opened)
        return json_pack("{s:s, s:o}", "error", kinds[error->kind], "message",
                         text(error->message));
    if (image_count == LIMIT)
        abort();
    image = images[image_count++] = opened;
    size_t first = 0;
    while (images[first] != image)
        first++;
    const struct image_info *info = image_info(image);
    char id[2 * LIMIT] = "";
    for (size_t i = 0; i < info->build_id.size; i++)
        sprintf(id + 2 * i, "%02x", info->build_id.bytes[i]);
    return json_pack("{s:i, s:s, s:I, s:o}", "image", (int)first, "buildId", id, "entry",
                     (json_int_t)image_contents(image)->entry, "interpreter",
                     text(info->interpreter));
}

static json_t *open_file(char *path)
{
    struct image_error error;
    return adopt(image_open(path, &search, &error), &error);
}

struct memory {
    FILE *file;
    uint64_t start;
    json_int_t reads, bytes;
};

static bool read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
    struct memory *memory = context;
    memory->reads++;
    memory->bytes += (json_int_t)size;
    return fseeko(memory->file, (off_t)(address - memory->start), SEEK_SET) == 0 &&
           fread(bytes, 1, size, memory->file) == size;
}

static json_t *open_memory(char *operands)
{
    struct memory memory = {.start = strtoull(operands, &operands, 0)};
    memory.file = fopen(operands + 1, "rb");
    struct image_error error;
    uint64_t bias = 0;
    json_t *result = adopt(image_from_memory((struct image_memory){read_memory, &memory, false},
                                             memory.start, &search, &bias, &error),
                           &error);
    fclose(memory.file);
    json_object_update_new(result, json_pack("{s:I, s:I, s:I}", "bias", (json_int_t)bias, "reads",
                                             memory.reads, "bytes", memory.bytes));
    return result;
}

static json_t *find_names(char *address)
{
    struct names names;
    if (!names_find(image, strtoull(address, NULL, 0), &names))
        return json_null();
    json_t *places = json_array();
    for (struct place *place = names.places; place < names.places + names.place_count; place++)
        json_array_append_new(places,
                              json_pack("[o, o, I, I]", text(place->function), text(place->file),
                                        (json_int_t)place->line, (json_int_t)place->column));
    json_t *result =
        json_pack("{s:o, s:o}", "symbol", describe_symbol(names.symbol), "places", places);
    names_free(&names);
    return result;
}

static json_t *find_tables(char *operand)
{
    uint64_t address = strtoull(operand, NULL, 0), start, end;
    if (!image_prepare(image, PART_TABLES | PART_DEBUG_FRAME))
        return json_null();
    const struct contents *contents = image_contents(image);
    const struct cfi_table *tables[] = {contents->eh_frame, contents->debug_frame};
    json_t *result = json_object();
    for (size_t i = 0; i < 2; i++) {
        if (tables[i] && cfi_find_range(tables[i], address, &start, &end))
            json_object_set_new(result, i ? ".debug_frame" : ".eh_frame",
                                json_pack("[I, I]", (json_int_t)start, (json_int_t)end));
    }
    if (contents->exidx.size)
        json_object_set_new(result, ".ARM.exidx", json_integer((json_int_t)contents->exidx.size));
    return result;
}

static json_t *find_functions(char *name)
{
    struct symbol found[LIMIT];
    size_t count = image_find_functions(image, name, found, LIMIT);
    json_t *result = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(result, describe_symbol(&found[i]));
    return result;
}

static json_t *find_symbol(char *name)
{
    uint64_t address;
    return image_find_symbol(image, name, &address) ? json_integer((json_int_t)address)
                                                    : json_null();
}

static json_t *find_import(char *name)
{
    return json_boolean(image_imports(image, name));
}

static json_t *list_warnings(char *unused)
{
    (void)unused;
    json_t *result = json_array();
    for (size_t i = 0; image_warning(image, i); i++)
        json_array_append_new(result, text(image_warning(image, i)));
    return result;
}

static const struct {
    const char *name;
    json_t *(*run)(char *operands);
} commands[] = {
    {"open", open_file},      {"memory", open_memory},       {"names", find_names},
    {"tables", find_tables},  {"functions", find_functions}, {"symbol", find_symbol},
    {"imports", find_import}, {"warnings", list_warnings},
};

static void obey(char *line)
{
    line[strcspn(line, "\n")] = '\0';
    const char *name = strsep(&line, " ");
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (strcmp(name, commands[i].name) != 0)
            continue;
        json_t *result = commands[i].run(line);
        json_dumpf(result, stdout, JSON_ENCODE_ANY);
        json_decref(result);
    }
    putchar('\n');
    fflush(stdout);
}

int main(int argc, char **argv)
{
    static const char *debug_dirs[LIMIT];
    search.debug_dirs = debug_dirs;
    for (int i = 1; i + 1 < argc && i < LIMIT; i += 2) {
        if (strcmp(argv[i], "--sysroot") == 0)
            search.sysroot = argv[i + 1];
        else
            debug_dirs[search.debug_dir_count++] = argv[i + 1];
    }
    for (char line[4096]; fgets(line, sizeof line, stdin);)
        obey(line);
    while (image_count)
        image_release(images[--image_count]);
    return 0;
}
