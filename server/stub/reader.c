/* The protocol client as a source. */
#include "rsp/write.h"
#include "server/stub/internal.h"
#include "unwind/signal_cause.h"

#include <stdlib.h>

static struct stub *stub_of(struct source *source)
{
    return (struct stub *)source;
}

static struct rsp_client *rsp_of(struct source *source)
{
    return stub_of(source)->rsp;
}

static void free_stub(struct source *source)
{
    struct stub *stub = stub_of(source);
    share_free(stub->share);
    link_close(&stub->link);
    if (stub->rsp)
        rsp_free(stub->rsp);
    free(stub->threads);
    free(stub->libraries);
    free(stub);
}

static bool fetch(struct source *source, struct error *error)
{
    struct stub *stub = stub_of(source);
    struct rsp_error failure;
    if (stub->lacks_memory) {
        stub->lacks_memory = false;
        return error_no_memory(error);
    }
    return rsp_fetch(stub->rsp, &failure) || stub_fail(stub, &failure, error);
}

static enum presence presence_of(enum rsp_datum datum)
{
    if (datum == RSP_PRESENT)
        return PRESENT;
    return datum == RSP_MISSING ? MISSING : ABSENT;
}

static enum presence peek_memory(struct source *source, uint64_t address, void *bytes, size_t size,
                                 struct fence fence, bool reads_ahead)
{
    return presence_of(rsp_peek_memory(rsp_of(source), address, bytes, size,
                                       reads_ahead ? RSP_ACCESS_STACK : RSP_ACCESS_DATA,
                                       (struct rsp_fence){fence.first, fence.last}));
}

static enum presence peek_physical(struct source *source, uint64_t address, void *bytes,
                                   size_t size, bool exactly)
{
    return presence_of(rsp_peek_physical(rsp_of(source), address, bytes, size, exactly));
}

static enum presence peek_register(struct source *source, int64_t thread, const char *names,
                                   struct span *value)
{
    struct rsp_bytes held = {0};
    enum rsp_datum datum = rsp_peek_register(rsp_of(source), thread, names, &held);
    *value = (struct span){.bytes = held.bytes, .size = held.size};
    return presence_of(datum);
}

static enum presence peek_auxv(struct source *source, struct span *auxv)
{
    struct rsp_bytes held = {0};
    enum rsp_datum datum = rsp_peek_auxv(rsp_of(source), &held);
    *auxv = (struct span){.bytes = held.bytes, .size = held.size};
    return presence_of(datum);
}

static enum presence peek_executable(struct source *source, const char **path)
{
    return presence_of(rsp_peek_executable(rsp_of(source), path));
}

static enum presence peek_signal(struct source *source, int64_t thread, struct signal_info *info)
{
    struct rsp_bytes held = {0};
    enum presence presence = presence_of(rsp_peek_signal_info(rsp_of(source), thread, &held));
    struct span bytes = {.bytes = held.bytes, .size = held.size};
    return presence != PRESENT || signal_info_parse(source->arch, bytes, info) ? presence : ABSENT;
}

/* A list keeps its length during a stop, and so its place. NULL when out of memory. */
static void *with_room(struct stub *stub, void *items, size_t *room, size_t size)
{
    void *grown = items && size <= *room ? items : realloc(items, size + 1);
    stub->lacks_memory |= !grown;
    if (grown && size > *room)
        *room = size;
    return grown;
}

static enum presence peek_threads(struct source *source, const struct source_thread **threads,
                                  size_t *count)
{
    struct stub *stub = stub_of(source);
    const struct rsp_thread *listed;
    if (rsp_peek_threads(stub->rsp, &listed, count) == RSP_MISSING)
        return MISSING;
    struct source_thread *copies =
        with_room(stub, stub->threads, &stub->thread_room, *count * sizeof *copies);
    if (!copies)
        return MISSING;
    for (size_t i = 0; i < *count; i++)
        copies[i] = (struct source_thread){listed[i].id, listed[i].name};
    *threads = stub->threads = copies;
    return PRESENT;
}

static void anticipate_physical(struct source *source)
{
    rsp_anticipate_physical(rsp_of(source));
}

static enum presence peek_libraries(struct source *source, const struct source_library **libraries,
                                    size_t *count)
{
    struct stub *stub = stub_of(source);
    const struct rsp_library *listed;
    enum presence presence = presence_of(rsp_peek_libraries(stub->rsp, &listed, count));
    if (presence != PRESENT)
        return presence;
    struct source_library *copies =
        with_room(stub, stub->libraries, &stub->library_room, *count * sizeof *copies);
    if (!copies)
        return MISSING;
    for (size_t i = 0; i < *count; i++)
        copies[i] =
            (struct source_library){listed[i].path, listed[i].bias, listed[i].dynamic_address};
    *libraries = stub->libraries = copies;
    return PRESENT;
}

static enum reading read_exactly(struct source *source, uint64_t address, uint8_t *bytes,
                                 size_t size, bool device, struct error *error)
{
    struct stub *stub = stub_of(source);
    struct rsp_error failure;
    bool readable;
    /* A run behind our back may have changed memory, and left the registers as they were. */
    if (stub_traits(stub)->has_own_monitor)
        rsp_forget_memory(stub->rsp);
    if (!device)
        return source_read_for(source, address, bytes, size, MEMORY_REQUESTED, error);
    if (rsp_read_device(stub->rsp, address, bytes, size, source->arch->big_endian, &readable,
                        &failure))
        return readable ? READ_OK : READ_ABSENT;
    stub_fail(stub, &failure, error);
    return READ_FAILED;
}

static bool write_register(struct source *source, int64_t thread, const char *names,
                           struct span value, struct error *error)
{
    struct rsp_error failure;
    return rsp_write_register(rsp_of(source), thread, names,
                              (struct rsp_bytes){value.bytes, value.size}, &failure) ||
           stub_fail(stub_of(source), &failure, error);
}

void stub_forget_registers(struct stub *stub)
{
    rsp_registers_forget_thread(stub->rsp, stub->source.stopped_thread);
}

static void anticipate_registers(struct source *source, int64_t thread)
{
    size_t size;
    rsp_peek_register_block_size(rsp_of(source), thread, &size);
}

static bool read_through(struct source *source, int64_t thread)
{
    return rsp_read_through(rsp_of(source), thread);
}

static void view_as(struct source *source, int64_t thread)
{
    rsp_view_memory_as(rsp_of(source), thread);
}

const struct source_methods stub_methods = {
    .free = free_stub,
    .peek_memory = peek_memory,
    .peek_register = peek_register,
    .peek_threads = peek_threads,
    .fetch = fetch,
    .peek_physical = peek_physical,
    .peek_auxv = peek_auxv,
    .peek_executable = peek_executable,
    .peek_libraries = peek_libraries,
    .peek_signal = peek_signal,
    .read_file = stub_transfer_file,
    .read_exactly = read_exactly,
    .write_register = write_register,
    .anticipate_registers = anticipate_registers,
    .anticipate_physical = anticipate_physical,
    .read_through = read_through,
    .view_as = view_as,
};
