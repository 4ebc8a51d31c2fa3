/* A target's threads and modules, as they were at one moment. Each list owns what it points to, is
 * empty when zeroed, and is freed with its arena. The texts are UTF-8. */
#ifndef SERVER_TARGET_LISTING_H
#define SERVER_TARGET_LISTING_H

#include "server/base/error.h"
#include "server/modules/module.h"
#include "server/os/tasks.h"
#include "unwind/arena.h"

struct target;

struct listed_thread {
    int64_t id;
    const char *name;              /* may be NULL */
    const struct task_facts *task; /* may be NULL */
};

struct thread_listing {
    struct listed_thread *threads;
    size_t count;
    struct deadlocks deadlocks;
    struct warnings warnings; /* in the arena too */
    struct arena arena;
};

struct listed_module {
    const char *name;
    const char *path; /* may be NULL */
    uint64_t bias;
    enum match match;
    bool has_image; /* without which the rest is not known */
    uint64_t start, end;
    struct span build_id;
};

struct module_listing {
    struct listed_module *modules;
    size_t count;
    struct arena arena;
};

/* On a running target these halt it briefly. Free the listing after a failure too. */
bool target_threads(struct target *target, enum task_scope scope, const char *process,
                    struct thread_listing *listing, struct error *error);
/* `process` is one of a guest's, or NULL for the target's own. */
bool target_modules(struct target *target, const char *process, struct module_listing *listing,
                    struct error *error);

/* The results of the methods; NULL when out of memory. */
json_t *thread_listing_to_json(const struct thread_listing *listing);
json_t *module_listing_to_json(const struct module_listing *listing);

#endif
