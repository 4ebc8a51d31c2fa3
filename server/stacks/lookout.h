/* What the unwinder sees of one thread. */
#ifndef SERVER_STACKS_LOOKOUT_H
#define SERVER_STACKS_LOOKOUT_H

#include "server/stacks/walks.h"

/* The view of one thread, and the first thing that it missed besides bytes and registers. */
struct lookout {
    struct walks *walks;
    struct thread_walk *thread;
    bool wants_module;
    uint64_t address;
    struct space *space;         /* whose module is wanted; NULL for the source's own */
    const struct module *module; /* whose `parts` are wanted, or NULL */
    unsigned parts;
};

/* It borrows the lookout, which begins with only its first two fields set. */
struct view lookout_view(struct lookout *lookout);

/* Each serves one kind of wish, if there is one, and may wait. */
bool lookout_prepare_parts(const struct lookout *lookout, struct error *error);
bool lookout_resolve(const struct lookout *lookout, struct error *error);

#endif
