/* Finding a kernel in the user's files, and taking its census. */
#include "server/os/rtos/rtos.h"

#include "server/base/utf8.h"
#include "server/loop/pool.h"
#include "server/os/rtos/contexts.h"
#include "server/os/rtos/stacks.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* A file with more is no firmware as a rule, and is searched only on request. */
enum { USUAL_SYMBOL_LIMIT = 100000 };

struct study {
    struct firmware *firmware;
    size_t symbol_limit;
    bool starved;
};

static bool find(struct study *study, const char *name, struct object *found)
{
    enum object_search lookup =
        image_find_object(study->firmware->image, name, study->symbol_limit, found);
    study->starved |= lookup == OBJECT_NO_MEMORY;
    return lookup == OBJECT_FOUND;
}

static void study_file(void *argument)
{
    struct study *study = argument;
    struct firmware *firmware = study->firmware;
    const struct rtos *kernel = firmware->kernel;
    if (!find(study, kernel->symbols[0], &firmware->symbols[0]))
        return;
    for (size_t i = 1; kernel->symbols[i]; i++)
        find(study, kernel->symbols[i], &firmware->symbols[i]);
    char name[64];
    struct object code;
    for (const char *rest = kernel->switchers; (rest = word_list_next(rest, name, sizeof name));) {
        if (firmware->switcher_count < SWITCHER_LIMIT && find(study, name, &code))
            firmware->switchers[firmware->switcher_count++] =
                (struct code_address){code.address, code.isa};
    }
    struct layouts *layouts = layouts_open(firmware->image);
    for (size_t i = 0; layouts && kernel->members[i].root; i++) {
        const struct member *member = &kernel->members[i];
        if (!layouts_find(layouts, member->root, member->path, &firmware->members[i]))
            firmware->members[i] = (struct layout){0};
    }
    study->starved |= !layouts || layouts_starved(layouts);
    layouts_close(layouts);
}

void rtos_free(void *state)
{
    struct firmware *firmware = state;
    image_release(firmware->image);
    free(firmware);
}

/* Leaves the state NULL if the file does not have the kernel. */
static bool study(struct census *census, struct image *image, struct error *error)
{
    bool is_asked = census->scope == TASKS_ALL || census->scope == TASKS_SAMPLED;
    struct study job = {calloc(1, sizeof *job.firmware), is_asked ? SIZE_MAX : USUAL_SYMBOL_LIMIT,
                        false};
    if (!job.firmware)
        return error_no_memory(error);
    job.firmware->kernel = (const struct rtos *)census->scheduler;
    job.firmware->image = image_retain(image);
    pool_run(study_file, &job);
    if (job.firmware->symbols[0].name && !job.starved)
        census->state = job.firmware;
    else
        rtos_free(job.firmware);
    return !job.starved || error_no_memory(error);
}

static void move(const struct arch *arch, struct firmware *firmware, uint64_t bias)
{
    for (size_t i = 0; i < RTOS_SYMBOL_LIMIT; i++) {
        struct object *symbol = &firmware->symbols[i];
        if (symbol->name)
            symbol->address = arch_wrap(arch, symbol->address - firmware->bias + bias);
    }
    for (size_t i = 0; i < firmware->switcher_count; i++) {
        uint64_t *address = &firmware->switchers[i].address;
        *address = arch_wrap(arch, *address - firmware->bias + bias);
    }
    firmware->bias = bias;
}

/* With `pc`, one that has code there. */
static const struct target_module *module_with(const struct module_list *list,
                                               const struct image *image, const uint64_t *pc)
{
    for (size_t i = list->count; i-- > 0;) {
        const struct target_module *module = list->modules[i];
        if (module->image == image && !module->is_mirror && (!pc || module_holds(module, *pc)))
            return module;
    }
    return NULL;
}

/* Of several cores, one may run another program, and one that never started stands in a mirror. */
static bool find_processor(struct census *census, const struct target_module **module,
                           struct error *error)
{
    enum { PROCESSOR_LIMIT = 4 };
    struct firmware *firmware = census->state;
    struct source *source = census->source;
    const struct source_thread *threads;
    size_t count;
    if (!source_read_threads(source, &threads, &count, error))
        return false;
    *module = NULL;
    firmware->processor = 0;
    for (unsigned i = 0; !*module && count > 1 && count <= PROCESSOR_LIMIT && i < count; i++) {
        uint64_t pc;
        enum reading reading =
            source_read_register(source, threads[i].id, source->arch->pc, &pc, error);
        if (reading == READ_FAILED)
            return false;
        if (reading == READ_OK && (*module = module_with(census->modules, firmware->image, &pc)))
            firmware->processor = i;
    }
    firmware->thread = *module ? threads[firmware->processor].id : source->stopped_thread;
    if (!*module)
        *module = module_with(census->modules, firmware->image, NULL);
    return true;
}

static const struct given_file *file_with(const struct files *files, const struct image *image)
{
    for (size_t i = 0; i < files->given_count; i++) {
        if (files->given[i].image == image)
            return &files->given[i];
    }
    return NULL;
}

/* A file that is not what the target runs tells nothing of its memory. */
static bool place(struct census *census, bool *found, struct error *error)
{
    struct firmware *firmware = census->state;
    const struct given_file *file = file_with(&census->modules->files, firmware->image);
    if (!file)
        return true;
    uint64_t entry =
        arch_wrap(census->source->arch, image_contents(file->image)->entry + file->bias);
    const struct target_module *module;
    if (!modules_resolve(census->modules, census->source, entry, error) ||
        !find_processor(census, &module, error))
        return false;
    *found = module && !module->is_doubted;
    if (*found)
        move(census->source->arch, firmware, module->place.bias);
    return true;
}

bool rtos_recognise(struct census *census, bool *found, struct error *error)
{
    const struct files *files = &census->modules->files;
    for (size_t i = 0; !*found && i <= files->given_count; i++) {
        /* The first turn is for what the last stop has left. */
        if (i > 0 && !study(census, files->given[i - 1].image, error))
            return false;
        if (census->state && !place(census, found, error))
            return false;
        if (census->state && !*found) {
            rtos_free(census->state);
            census->state = NULL;
        }
    }
    return true;
}

struct os_task *rtos_add(struct inquiry *inquiry, uint64_t address)
{
    struct census *census = inquiry->census;
    if (census->count == RTOS_TASK_LIMIT) {
        rtos_warn(inquiry, "limit", "only the first %d tasks are listed", RTOS_TASK_LIMIT);
        return NULL;
    }
    struct rtos_task *own = arena_array(&census->arena, 1, sizeof *own);
    struct os_task *task = own ? census_add(census, address) : NULL;
    if (!task) {
        attempt_starve(&inquiry->attempt);
        return NULL;
    }
    task->own = own;
    task->stub_thread = (int64_t)address; /* as OpenOCD and pyOCD have it */
    return task;
}

void rtos_note_running(const struct inquiry *inquiry, struct os_task *task, unsigned core,
                       uint64_t core_count)
{
    task->is_running = true;
    task->processor = core_count > 1 ? core : inquiry->firmware->processor;
    task->facts.state = "running";
}

void rtos_note_smashed(struct inquiry *inquiry, struct os_task *task)
{
    task->facts = (struct task_facts){.state = task->facts.state};
    task->stack = (struct address_range){0};
    task->holder = 0;
    task->is_doubted = true;
    struct rtos_task *own = rtos_task_of(task);
    *own = (struct rtos_task){.block_size = own->block_size};
    rtos_warn(inquiry, "damagedTasks",
              "the control block of the task at 0x%" PRIx64
              " is overwritten; look for a stack that overflowed into it, or a wild store",
              task->address);
}

void rtos_warn(struct inquiry *inquiry, const char *kind, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (inquiry->census->lists_all)
        warn(&inquiry->census->warnings, kind, "%s", message);
}

void rtos_warn_unstarted(struct inquiry *inquiry)
{
    rtos_warn(inquiry, "schedulerNotStarted",
              "%s has not started its scheduler, so no task has run; let the target run further",
              inquiry->census->scheduler->name);
}

void rtos_warn_miscounted(struct inquiry *inquiry, uint64_t count)
{
    rtos_warn(inquiry, "damagedTasks",
              "%s counts %" PRIu64 " tasks, and its lists lead to %zu; it was halted while it "
              "changed one, or they are damaged",
              inquiry->census->scheduler->name, count, inquiry->census->count);
}

static void list_afresh(struct inquiry *inquiry, void *context)
{
    struct census *census = inquiry->census;
    (void)context;
    census_empty(census);
    inquiry->firmware->kernel->list(inquiry);
    stacks_anticipate(inquiry);
}

struct naming {
    struct census *census;
    bool starved;
};

/* `name` is NULL if there is none. */
static struct object object_at(struct naming *naming, uint64_t address)
{
    const struct firmware *firmware = naming->census->state;
    const struct arch *arch = naming->census->source->arch;
    struct object found = {0};
    naming->starved |=
        address && image_object_at(firmware->image, arch_wrap(arch, address - firmware->bias),
                                   &found) == OBJECT_NO_MEMORY;
    found.address = arch_wrap(arch, found.address + firmware->bias);
    return found;
}

/* What lies at the start of a heap is not the heap. */
static const char *name_at(struct naming *naming, uint64_t address, uint64_t largest)
{
    struct object found = object_at(naming, address);
    return found.address == address && found.size <= largest
               ? arena_text(&naming->census->arena, found.name)
               : NULL;
}

static void name_by_symbols(void *argument)
{
    enum { LARGEST_OBJECT = 256, LARGEST_BLOCK = 2048 };
    struct naming *naming = argument;
    for (size_t i = 0; i < naming->census->count; i++) {
        struct os_task *task = &naming->census->tasks[i];
        struct wait_facts *wait = &task->facts.waits_on;
        if (!task->facts.name)
            task->facts.name = name_at(naming, task->address, LARGEST_BLOCK);
        if (!wait->name)
            wait->name = name_at(naming, wait->address, LARGEST_OBJECT);
        if (!task->facts.stack_size.is_known || rtos_task_of(task)->is_size_inferred)
            stacks_bound_by_variable(task, object_at(naming, task->stack.start));
    }
}

static bool lacks_names(const struct census *census)
{
    for (size_t i = 0; i < census->count; i++) {
        if (!census->tasks[i].facts.name)
            return true;
    }
    return false;
}

bool rtos_list(struct census *census, struct error *error)
{
    struct naming naming = {census, false};
    if (!inquiry_run(census, list_afresh, NULL, error))
        return false;
    if (census->scope != TASKS_SAMPLED || lacks_names(census))
        pool_run(name_by_symbols, &naming);
    if (naming.starved)
        return error_no_memory(error);
    return stacks_survey(census, error) && contexts_restore(census, error);
}
