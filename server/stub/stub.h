/* A live stub: a source with run control. Nothing outside this folder knows the protocol.
 *
 * Call it from a task. A function that takes an error may wait. Unless it says otherwise, it takes
 * the source's lock itself. */
#ifndef SERVER_STUB_STUB_H
#define SERVER_STUB_STUB_H

#include "server/base/warnings.h"
#include "server/net/endpoint.h"
#include "server/source/options.h"
#include "server/source/source.h"
#include "server/stub/stats.h"

struct decision;
struct stub;

enum news {
    NEWS_OF_STATE, /* the source's `stop` has changed */
    NEWS_OF_RUN,   /* what was read is out of date */
    NEWS_OF_WRITE, /* likewise, and a debugger may have loaded another program */
    NEWS_OF_EXEC,
};

/* Whoever holds the stub, and knows its modules. The stub's tasks keep references to it. */
struct stub_owner {
    void (*retain)(void *context);
    void (*release)(void *context);
    void (*hear)(void *context, enum news news); /* must not wait */
    /* The e_flags of the file whose code is there, or 0. It must not wait. */
    uint32_t (*flags_at)(void *context, uint64_t address);
    /* For a stub that lists an RTOS's tasks once it knows where their variables are. */
    bool (*find_symbol)(void *context, const char *name, uint64_t *address);

    /* These make the plans, with the lock held and the target halted. */

    /* A run begins, or gets more to do. A failure keeps the plans that it had. */
    bool (*plan_run)(void *context, const struct resume_options *options, struct error *error);
    /* A step by more than an instruction begins. It may be over with no need to run. */
    bool (*plan_step)(void *context, int64_t thread, enum step_by by, struct decision *decision,
                      struct error *error);
};

/* It borrows `name`, `endpoint` and `owner`, and is freed as a source. NULL on failure. */
struct stub *stub_new(const char *name, struct endpoint *endpoint, const struct stub_owner *owner,
                      void *context, struct error *error);
struct source *stub_source(struct stub *stub);

/* What the user's files say of the target, besides the source's `arch`. */
struct expectation {
    const char *origin; /* of that, for messages */
    bool is_microcontroller;
};

/* These two need the lock held. The first leaves the target stopped, and after its failure too,
 * call stub_leave(). The second lets debuggers in, if the options named an endpoint for them. */
bool stub_connect(struct stub *stub, const struct attach_options *options,
                  struct expectation expected, struct error *error);
bool stub_start_sharing(struct stub *stub, struct error *error);

/* With the lock held: removes our breakpoints and leaves the stub. A failure has no result to carry
 * `warnings`, so then they go to standard error. */
bool stub_leave(struct stub *stub, enum leaving leaving, struct warnings *warnings,
                struct error *error);

/* Halts a running target without telling clients. It fails on a dead one. After success the caller
 * has the lock, until stub_let_go() puts the target back as clients know it. */
bool stub_hold(struct stub *stub, struct error *error);
void stub_let_go(struct stub *stub);

/* With the lock held: the stopped thread's registers have been changed behind the stub's back. */
void stub_forget_registers(struct stub *stub);

/* Calls `look` during a halt that clients are not told of, unless a stop of the target's own comes
 * first. `thread` is one of an emulator's, which is left alone while it waits; or 0 for all. */
bool stub_glance(struct stub *stub, pid_t thread, bool (*look)(void *context, struct error *error),
                 void *context, struct error *error);

/* As target.h describes them. */
bool stub_resume(struct stub *stub, const struct resume_options *options, struct stop *stop,
                 struct error *error);
bool stub_interrupt(struct stub *stub, struct stop *stop, struct error *error);
bool stub_step(struct stub *stub, const struct step_options *options, struct stop *stop,
               struct error *error);

/* The rest neither waits nor needs the lock. */

struct stub_stats stub_stats(const struct stub *stub);
bool stub_check_unshared(const struct stub *stub, struct error *error);
const char *stub_kind(const struct stub *stub); /* "qemu-user", or just "the stub" */
pid_t stub_emulator(const struct stub *stub);   /* a qemu-user that we started, or 0 */
bool stub_can_be_interrupted(const struct stub *stub);
bool stub_has_crowds(
    const struct stub *stub); /* threads that had better not meet at a breakpoint */
bool stub_was_found_halted(const struct stub *stub);
bool stub_is_broken(const struct stub *stub); /* a failure has left the link beyond use */
bool stub_is_spent(const struct stub *stub);  /* somebody else's, that takes no second client */

/* For each Ctrl-C. */
void stubs_hurry(void);

#endif
