/* The kernel as a module. */
#include "server/loop/pool.h"
#include "server/os/linux/kernel.h"
#include "server/os/relocation.h"
#include "unwind/elf/listed.h"

#include <inttypes.h>
#include <stdlib.h>

/* The symbol of a variable of each processor may be an offset, which does not move. */
uint64_t kernel_symbol(const struct kernel *kernel, const char *name)
{
    const struct kernel_symbol *symbol = kallsyms_named(&kernel->kallsyms, name);
    if (symbol || !kernel->has_file)
        return symbol ? symbol->address : 0;
    uint64_t address = module_find_symbol(kernel->module, kernel->arch, name);
    uint64_t linked = module_file_address(kernel->arch, &kernel->module->place, address);
    return address && linked <= INT32_MAX ? linked : address;
}

static const struct symbol *symbol_at(const struct kernel *kernel, uint64_t address)
{
    const struct module *place = &kernel->module->place;
    return contents_symbol_at(place->contents, module_file_address(kernel->arch, place, address));
}

struct address_range kernel_function(const struct kernel *kernel, const char *name)
{
    uint64_t start = kernel_symbol(kernel, name);
    const struct symbol *symbol = start ? symbol_at(kernel, start) : NULL;
    return symbol ? (struct address_range){start, start + symbol->size} : (struct address_range){0};
}

const char *kernel_function_at(const struct kernel *kernel, uint64_t address)
{
    const struct symbol *symbol = symbol_at(kernel, address);
    return symbol ? symbol->name : "";
}

struct making {
    const struct arch *arch;
    const struct function_list *list;
    struct image_search search;
    struct image *image;
};

static void make_image(void *argument)
{
    struct making *job = argument;
    job->image = image_from_list(job->arch, job->list, &job->search);
}

struct target_module *kernel_module_from_list(const struct kernel *kernel,
                                              struct guest_reader *reader, const char *name,
                                              const struct function_list *list)
{
    struct making job = {kernel->arch, list, files_search(&kernel->list->files), NULL};
    pool_run(make_image, &job);
    struct target_module *module = job.image ? module_new(name, 0) : NULL;
    if (!guest_check_memory(reader, module)) {
        image_release(job.image);
        return NULL;
    }
    module_adopt(module, kernel->arch, job.image);
    return module;
}

static bool marks_section(const char *name)
{
    const char *last = strrchr(name, '_');
    return word_list_has("_text _stext _etext _sinittext _einittext", name) ||
           (strstr(name, "text_") && word_list_has("_start _end", last));
}

/* One name for each address: the kernel's own choice, unless that only marks a section. */
static size_t list_functions(const struct kallsyms *kallsyms, struct listed_function *functions)
{
    size_t count = 0;
    for (size_t first = 0, end = 0; first < kallsyms->count; first = end) {
        const struct kernel_symbol *symbols = kallsyms->symbols, *best = &symbols[first];
        for (; end < kallsyms->count && symbols[end].address == best->address; end++) {
            if (best != &symbols[end] && marks_section(kallsyms->names + best->name))
                best = &symbols[end];
        }
        if (end < kallsyms->count && symbols[end].address > best->address &&
            strchr("tTwW", kallsyms->names[best->name - 1]))
            functions[count++] = (struct listed_function){
                best->address, symbols[end].address - best->address, best->name};
    }
    return count;
}

static struct address_range range_between(const struct kernel *kernel, const char *first,
                                          const char *last)
{
    struct address_range range = {kernel_symbol(kernel, first), kernel_symbol(kernel, last)};
    return range.start && range.start < range.end ? range : (struct address_range){0};
}

static struct target_module *open_from_memory(struct kernel *kernel, struct guest_reader *reader)
{
    const struct kallsyms *kallsyms = &kernel->kallsyms;
    struct address_range code[] = {range_between(kernel, "_stext", "_etext"),
                                   range_between(kernel, "_sinittext", "_einittext")};
    uint64_t head = kernel_symbol(kernel, "_text");
    if (head && head < code[0].start)
        code[0].start = head;
    struct listed_function *functions = calloc(kallsyms->count + 1, sizeof *functions);
    if (!guest_check_memory(reader, functions) || code[0].end == 0) {
        free(functions);
        return NULL;
    }
    struct function_list list = {
        .code = code,
        .code_count = code[1].start >= code[0].end ? 2 : 1,
        .functions = functions,
        .function_count = list_functions(kallsyms, functions),
        .names = {(const uint8_t *)kallsyms->names, kallsyms->symbols[kallsyms->count].name - 1, 0},
    };
    struct target_module *module = kernel_module_from_list(kernel, reader, "vmlinux", &list);
    free(functions);
    return module;
}

/* NULL unless it is the kernel that runs, at that place. */
static struct target_module *try_place(struct guest_reader *reader, const struct given_file *file,
                                       uint64_t bias)
{
    struct target_module *module = module_new(image_info(file->image)->path, bias);
    if (!guest_check_memory(reader, module))
        return NULL;
    reader->failed |= !files_try(reader->source, module, file->image, reader->error);
    module->permanent = module->match == MATCH_SAME;
    if (!module->permanent) {
        module_release(module);
        return NULL;
    }
    if (bias != file->bias)
        warn(&module->warnings, "relocated", "%s has moved; its bias is 0x%" PRIx64,
             module->target_path, bias);
    return module;
}

/* Where the map begins, most processors have code that tells how far the kernel has moved. */
static struct target_module *place_by_code(struct guest_reader *reader,
                                           const struct given_file *file)
{
    struct source *source = reader->source;
    struct snippet snippet;
    struct relocations found = {0};
    struct target_module *module = NULL;
    enum reading reading = file->has_bias
                               ? READ_ABSENT
                               : snippet_read(source, source->map.image, &snippet, reader->error);
    reader->failed |= reading == READ_FAILED;
    if (reading == READ_OK)
        relocations_find(file->image, &snippet, MOVE_MIRROR, &found);
    for (size_t i = 0; i <= found.count && !module && !reader->failed; i++)
        module = try_place(reader, file,
                           i < found.count ? arch_wrap(source->arch, found.biases[i]) : file->bias);
    return module;
}

/* The first that is a kernel, with the address at which its code was linked; or NULL. */
static const struct given_file *find_file(const struct kernel *kernel, uint64_t *linked)
{
    const struct files *files = &kernel->list->files;
    for (size_t i = 0; i < files->given_count; i++) {
        struct target_module unplaced = {.image = files->given[i].image};
        if ((*linked = module_find_symbol(&unplaced, kernel->arch, "_stext")) &&
            module_find_symbol(&unplaced, kernel->arch, "linux_banner"))
            return &files->given[i];
    }
    return NULL;
}

/* kallsyms takes hundreds of packets, so it is read only where the file does not do without. */
static struct target_module *choose_module(struct kernel *kernel, struct guest_reader *reader)
{
    uint64_t linked;
    const struct given_file *file = find_file(kernel, &linked);
    struct target_module *given = file ? place_by_code(reader, file) : NULL;
    if (!given && kallsyms_find(reader, &kernel->kallsyms) && file && !file->has_bias)
        given = try_place(reader, file,
                          arch_wrap(kernel->arch, kernel_symbol(kernel, "_stext") - linked));
    kernel->has_file = given != NULL;
    if (given || reader->failed)
        return given;
    struct target_module *own = kernel->kallsyms.count ? open_from_memory(kernel, reader) : NULL;
    if (own && file)
        warn(&own->warnings, "mismatch",
             "%s is not the kernel that the target runs, so its names are not used; give the file "
             "from the same build",
             image_info(file->image)->path);
    return own;
}

bool kernel_open(struct kernel *kernel, struct guest_reader *reader)
{
    struct module_list *list = kernel->list;
    struct target_module *module = choose_module(kernel, reader);
    if (!module)
        return false;
    while (list->count > 0)
        modules_remove(list, list->count - 1);
    if (!modules_add(list, module, reader->error))
        return !(reader->failed = true);
    list->program = kernel->module = module;
    reader->failed |= !image_prepare_in_pool(module->image, PART_SYMBOLS, reader->error);
    kernel->code = (struct kernel_code){
        .text = range_between(kernel, "_stext", "_etext"),
        .entry = range_between(kernel, "__entry_text_start", "__entry_text_end"),
        /* The code that called it was freed at the end of the boot. */
        .roots = kernel->has_file ? NULL : "rest_init",
    };
    kernel->switch_code = kernel_function(kernel, "__schedule");
    return !reader->failed;
}
