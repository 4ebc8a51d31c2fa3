/* A stub, as the files behind stub.h see it. Unless a function says otherwise, its caller holds the
 * source's lock. */
#ifndef SERVER_STUB_INTERNAL_H
#define SERVER_STUB_INTERNAL_H

#include "rsp/state.h"
#include "server/stub/breakpoints.h"
#include "server/stub/control.h"
#include "server/stub/debugger.h"
#include "server/stub/detours.h"
#include "server/stub/link.h"
#include "server/stub/share.h"

struct stub {
    struct source source;
    const struct stub_owner *owner;
    void *context; /* the owner's */
    struct endpoint *endpoint;
    pid_t emulator;
    bool is_brief, serves_no_files;

    struct link link;
    struct rsp_client *rsp;
    struct control control;
    struct breakpoints breakpoints;
    struct detours detours;
    struct share *share; /* may be NULL */
    struct debugger debugger;

    /* The client's lists, as a source gives them. */
    struct source_thread *threads;
    struct source_library *libraries;
    size_t thread_room, library_room;
    bool lacks_memory; /* for one of those; the next fetch fails */
};

extern const struct source_methods stub_methods;

static inline const struct rsp_traits *stub_traits(const struct stub *stub)
{
    return rsp_traits(stub->rsp);
}

static inline bool stub_is_alive(const struct stub *stub)
{
    return source_is_alive(&stub->source);
}

static inline void stub_tell(const struct stub *stub, enum news news)
{
    stub->owner->hear(stub->context, news);
}

static inline void stub_retain(const struct stub *stub)
{
    stub->owner->retain(stub->context);
}

static inline void stub_release(const struct stub *stub)
{
    stub->owner->release(stub->context);
}

/* Puts a failure of the protocol client in the user's terms. Gives false. */
bool stub_fail(const struct stub *stub, const struct rsp_error *failure, struct error *error);

/* Closes the link and the client, and connects anew to a process that stays halted. */
bool stub_reconnect(struct stub *stub, struct error *error);

/* The source's method. */
bool stub_transfer_file(struct source *source, struct source_file *file, struct error *error);

#endif
