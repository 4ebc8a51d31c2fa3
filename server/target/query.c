/* What clients ask about a target, apart from its stacks. */
#include "server/json.h"
#include "server/target/internal.h"

#include <inttypes.h>
#include <stdlib.h>

static json_t *or_no_memory(json_t *result, struct error *error)
{
    if (!result)
        error_no_memory(error);
    return result;
}

bool threads_check(struct target *target, int64_t thread, struct error *error)
{
    const struct rsp_thread *threads;
    size_t count;
    if (!stub_read_threads(&target->stub, &threads, &count, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (threads[i].id == thread)
            return true;
    }
    return error_set(error, ERROR_NO_THREAD,
                     "there is no thread %" PRId64 "; the target has %zu, such as %" PRId64, thread,
                     count, threads[0].id);
}

static json_t *thread_to_json(const struct rsp_thread *thread)
{
    json_t *entry = json_object();
    return json_finish(entry, json_put(entry, "id", json_integer(thread->id)) &&
                                  json_put_text(entry, "name", thread->name));
}

static json_t *list_threads(struct target *target, struct error *error)
{
    const struct rsp_thread *threads;
    size_t count;
    if (!stub_read_threads(&target->stub, &threads, &count, error))
        return NULL;
    json_t *list = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < count; i++)
        complete = json_push(list, thread_to_json(&threads[i]));
    return or_no_memory(json_wrap("threads", json_finish(list, complete)), error);
}

static json_t *list_modules(struct target *target, struct error *error)
{
    if (!modules_open_all(&target->modules, &target->stub, error))
        return NULL;
    json_t *list = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < target->modules.count; i++)
        complete = json_push(list, module_to_json(target->modules.modules[i]));
    return or_no_memory(json_wrap("modules", json_finish(list, complete)), error);
}

static json_t *while_held(struct target *target, json_t *(*ask)(struct target *, struct error *),
                          struct error *error)
{
    if (!control_hold(target, error))
        return NULL;
    json_t *result = ask(target, error);
    control_let_go(target);
    return result;
}

json_t *target_threads(struct target *target, struct error *error)
{
    return while_held(target, list_threads, error);
}

json_t *target_modules(struct target *target, struct error *error)
{
    return while_held(target, list_modules, error);
}

static enum reading read_device(struct stub *stub, uint64_t address, uint8_t *bytes, size_t length,
                                struct error *error)
{
    struct rsp_error failure;
    bool readable;
    if (rsp_read_device(stub->rsp, address, bytes, length, stub->arch->big_endian, &readable,
                        &failure))
        return readable ? READ_OK : READ_ABSENT;
    stub_fail(stub, &failure, error);
    return READ_FAILED;
}

static bool read_memory(struct target *target, uint64_t address, uint8_t *bytes, size_t length,
                        bool device, struct error *error)
{
    if (!control_hold(target, error))
        return false;
    /* A run behind our back may have changed memory, and left the registers as they were. */
    if (target_traits(target)->has_own_monitor)
        rsp_forget_memory(target->stub.rsp);
    uint64_t last = address + length - 1;
    enum reading reading = READ_ABSENT;
    if (length == 0)
        reading = READ_OK;
    else if (last >= address && last == arch_wrap(target->stub.arch, last))
        reading =
            device ? read_device(&target->stub, address, bytes, length, error)
                   : stub_read_for(&target->stub, address, bytes, length, MEMORY_REQUESTED, error);
    control_let_go(target);
    const char *refusal = stub_refusal(&target->stub, address, length, MEMORY_REQUESTED);
    if (reading == READ_ABSENT && refusal && !device)
        error_set(error, ERROR_UNREADABLE,
                  "the range of %zu bytes at 0x%" PRIx64 " %s; 'device' has it read all the same",
                  length, address, refusal);
    else if (reading == READ_ABSENT)
        error_set(error, ERROR_UNREADABLE,
                  "cannot read %zu bytes at 0x%" PRIx64 "; check that all of them are mapped",
                  length, address);
    return reading == READ_OK;
}

json_t *target_read_memory(struct target *target, uint64_t address, size_t length, bool device,
                           struct error *error)
{
    if (length > READ_MEMORY_LIMIT) {
        error_set(error, ERROR_LIMIT, "at most %d bytes are read at once; ask for fewer",
                  READ_MEMORY_LIMIT);
        return NULL;
    }
    uint8_t *bytes = malloc(length + 1);
    json_t *result = NULL;
    if (!bytes)
        error_no_memory(error);
    else if (read_memory(target, address, bytes, length, device, error))
        result = or_no_memory(json_wrap("data", json_hex(bytes, length)), error);
    free(bytes);
    return result;
}

json_t *target_stats(const struct target *target)
{
    const struct rsp_stats *stats = rsp_stats(target->stub.rsp);
    double milliseconds = round(control_halted_seconds(&target->control) * 1e6) / 1e3;
    return json_pack("{sI sI sI sI sI sf}", "packets", (json_int_t)stats->packets, "roundTrips",
                     (json_int_t)stats->round_trips, "bytes", (json_int_t)stats->bytes, "cacheHits",
                     (json_int_t)stats->cache_hits, "cacheMisses", (json_int_t)stats->cache_misses,
                     "haltedMs", milliseconds);
}

struct stop target_status(const struct target *target)
{
    return target->stop;
}

bool target_is_alive(const struct target *target)
{
    return target->stop.state == TARGET_RUNNING || target->stop.state == TARGET_STOPPED;
}

double target_halted_seconds(const struct target *target)
{
    return control_halted_seconds(&target->control);
}

bool target_is_process(const struct target *target)
{
    return target_traits(target)->is_process;
}

bool target_can_be_interrupted(const struct target *target)
{
    return target->emulator || !target_traits(target)->ignores_interrupt;
}

bool target_was_found_halted(const struct target *target)
{
    return target->stub.rsp && rsp_was_found_halted(target->stub.rsp);
}
