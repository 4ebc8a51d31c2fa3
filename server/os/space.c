#include "server/os/space.h"

#include "server/source/physical.h"

static struct source *machine_of(struct source *source)
{
    return ((struct space *)source)->machine;
}

static enum presence peek_memory(struct source *source, uint64_t address, void *bytes, size_t size,
                                 struct fence fence, bool reads_ahead)
{
    const struct page_table *table = &((struct space *)source)->table;
    (void)fence, (void)reads_ahead;
    return address >> table->format.address_bits
               ? ABSENT
               : physical_peek_through(machine_of(source), table, address, bytes, size);
}

static enum presence peek_register(struct source *source, int64_t thread, const char *names,
                                   struct span *value)
{
    return machine_of(source)->methods->peek_register(machine_of(source), thread, names, value);
}

static enum presence peek_threads(struct source *source, const struct source_thread **threads,
                                  size_t *count)
{
    return source_peek_threads(machine_of(source), threads, count);
}

static bool fetch(struct source *source, struct error *error)
{
    return source_fetch(machine_of(source), error);
}

static const struct source_methods methods = {
    .peek_memory = peek_memory,
    .peek_register = peek_register,
    .peek_threads = peek_threads,
    .fetch = fetch,
};

void space_init(struct space *space, struct source *machine, const struct module_list *modules,
                const struct operating_system *(*system_of)(const struct source *source))
{
    source_init(&space->source, &methods, machine->name);
    space->source.traits.is_process = true;
    space->source.arch = machine->arch;
    space->machine = machine;
    space->modules.system_of = system_of;
    space->modules.files = modules->files;
    space->modules.files.spares_memory = false;
}

void space_close(struct space *space)
{
    space->modules.files = (struct files){0};
    modules_free(&space->modules);
    row_cache_clear(&space->rows);
    warnings_clear(&space->source.warnings);
    warnings_clear(&space->source.lasting_warnings);
}
