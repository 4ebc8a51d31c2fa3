/* All that the unwinder sees of a target: one thread of it, at one stop. Nothing here waits. */
#ifndef UNWIND_VIEW_H
#define UNWIND_VIEW_H

#include "unwind/contents.h"
#include "unwind/row.h"

/* With MISSING the view has noted what to fetch, and the caller is expected to ask again. */
enum presence { PRESENT, MISSING, ABSENT };

/* A file's place in the target. */
struct module {
    uint64_t start, end;
    uint64_t bias;                   /* target address less file address */
    const struct contents *contents; /* never NULL */
};

enum memory_use { MEMORY_STACK, MEMORY_OTHER };

struct view {
    void *context;
    enum presence (*read)(void *context, uint64_t address, void *bytes, size_t size,
                          enum memory_use use);
    /* The low `size` bytes of a register as the thread stands. `names` has spaces between. */
    enum presence (*read_register)(void *context, const char *names, size_t size, uint64_t *value);
    /* The module stays valid for as long as the walk is used. */
    enum presence (*find_module)(void *context, uint64_t address, const struct module **module);
    /* Asks for `parts` (enum part) of a module's contents to be made ready. */
    void (*want_parts)(void *context, const struct module *module, unsigned parts);
    void (*report_damage)(void *context, const struct module *module, const struct damage *damage);
    bool is_process; /* rather than a bare machine */
};

#endif
