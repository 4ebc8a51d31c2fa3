/* Making a stub, and what can be told of one at any time. */
#include "server/stub/internal.h"

#include <stdlib.h>

struct stub *stub_new(const char *name, struct endpoint *endpoint, const struct stub_owner *owner,
                      void *context, struct error *error)
{
    struct stub *stub = calloc(1, sizeof *stub);
    if (!stub) {
        error_no_memory(error);
        return NULL;
    }
    stub->endpoint = endpoint;
    stub->owner = owner;
    stub->context = context;
    stub->link.fd = -1;
    source_init(&stub->source, &stub_methods, name);
    return stub;
}

struct source *stub_source(struct stub *stub)
{
    return &stub->source;
}

bool stub_fail(const struct stub *stub, const struct rsp_error *failure, struct error *error)
{
    static const struct {
        enum error_kind kind;
        const char *remedy;
    } meanings[] = {
        [RSP_DISCONNECTED] = {ERROR_DISCONNECTED, "; restart the stub and attach again"},
        [RSP_TIMEOUT] = {ERROR_TIMEOUT, "; check that a GDB stub listens there and that no other "
                                        "debugger is connected to it"},
        [RSP_PROTOCOL] = {ERROR_PROTOCOL, "; check that this is a GDB stub (--verbose shows the "
                                          "packets)"},
        [RSP_UNSUPPORTED] = {ERROR_UNSUPPORTED, ""},
        [RSP_REFUSED] = {ERROR_PROTOCOL, ""},
        [RSP_NO_TARGET] = {ERROR_CONNECT_FAILED, "; check the board's power and the debug cable"},
        [RSP_LIMIT] = {ERROR_LIMIT, ""},
        [RSP_NO_MEMORY] = {ERROR_INTERNAL, ""},
    };
    if (stub->link.baud && failure->kind == RSP_TIMEOUT)
        return error_set(error, ERROR_TIMEOUT,
                         "%s: %s at %u baud; check the rate (--baud) and the wiring, and that the "
                         "stub listens (kgdb does after SysRq-g)",
                         stub->source.name, failure->message, stub->link.baud);
    return error_set(error, meanings[failure->kind].kind, "%s: %s%s", stub->source.name,
                     failure->message, meanings[failure->kind].remedy);
}

struct stub_stats stub_stats(const struct stub *stub)
{
    const struct rsp_stats *stats = rsp_stats(stub->rsp);
    return (struct stub_stats){.packets = stats->packets,
                               .round_trips = stats->round_trips,
                               .bytes = stats->bytes,
                               .cache_hits = stats->cache_hits,
                               .cache_misses = stats->cache_misses,
                               .halted_seconds = control_halted_seconds(&stub->control)};
}

const char *stub_kind(const struct stub *stub)
{
    return stub_traits(stub)->name;
}

pid_t stub_emulator(const struct stub *stub)
{
    return stub->emulator;
}

bool stub_can_be_interrupted(const struct stub *stub)
{
    return stub->emulator || !stub_traits(stub)->ignores_interrupt;
}

bool stub_has_crowds(const struct stub *stub)
{
    return rsp_has_crowds(stub->rsp);
}

bool stub_was_found_halted(const struct stub *stub)
{
    return stub->rsp && rsp_was_found_halted(stub->rsp);
}

bool stub_is_broken(const struct stub *stub)
{
    return rsp_broken(stub->rsp);
}

bool stub_is_spent(const struct stub *stub)
{
    return stub->rsp && stub_traits(stub)->serves_once && !stub->emulator;
}
