/* The kernel as a module. */
#include "server/loop/pool.h"
#include "server/os/linux/kernel.h"
#include "unwind/elf/listed.h"

#include <inttypes.h>
#include <stdlib.h>

uint64_t kernel_variable(const struct kernel *kernel, const char *name)
{
    const struct kernel_symbol *symbol = kallsyms_named(&kernel->kallsyms, name);
    if (symbol)
        return symbol->address;
    return kernel->has_file ? module_find_symbol(kernel->module, kernel->arch, name) : 0;
}

/* The file is slow to search, and has no code that kallsyms lacks. */
uint64_t kernel_symbol(const struct kernel *kernel, const char *name)
{
    if (kernel->kallsyms.count == 0)
        return kernel_variable(kernel, name);
    const struct kernel_symbol *symbol = kallsyms_named(&kernel->kallsyms, name);
    return symbol ? symbol->address : 0;
}

const char *kernel_function_at(const struct kernel *kernel, uint64_t address)
{
    const struct module *place = &kernel->module->place;
    const struct symbol *symbol =
        contents_symbol_at(place->contents, module_file_address(kernel->arch, place, address));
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

/* NULL unless the file is a kernel. The module is open if it is the one that runs. */
static struct target_module *try_file(const struct kernel *kernel, struct guest_reader *reader,
                                      const struct given_file *file)
{
    struct target_module unplaced = {.image = file->image};
    const struct kernel_symbol *text = kallsyms_named(&kernel->kallsyms, "_stext");
    uint64_t linked = module_find_symbol(&unplaced, kernel->arch, "_stext");
    if (!linked || !module_find_symbol(&unplaced, kernel->arch, "linux_banner"))
        return NULL;
    uint64_t bias =
        text && !file->has_bias ? arch_wrap(kernel->arch, text->address - linked) : file->bias;
    struct target_module *module = module_new(image_info(file->image)->path, bias);
    if (!guest_check_memory(reader, module))
        return NULL;
    reader->failed |= !files_try(reader->source, module, file->image, reader->error);
    module->permanent = module->match == MATCH_SAME;
    if (bias != file->bias)
        warn(&module->warnings, "relocated", "%s has moved; its bias is 0x%" PRIx64,
             module->target_path, bias);
    return module;
}

static struct target_module *choose_module(struct kernel *kernel, struct guest_reader *reader)
{
    const struct files *files = &kernel->list->files;
    struct target_module *given = NULL;
    for (size_t i = 0; i < files->given_count && !given && !reader->failed; i++)
        given = try_file(kernel, reader, &files->given[i]);
    if (given && given->permanent) {
        kernel->has_file = true;
        return given;
    }
    struct target_module *own = kernel->kallsyms.count ? open_from_memory(kernel, reader) : NULL;
    if (own && given)
        warn(&own->warnings, "mismatch",
             "%s is not the kernel that the target runs, so its names are not used; give the file "
             "from the same build",
             given->target_path);
    module_release(given);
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
    return !reader->failed;
}
