/* All that the unwinder sees of a target: one thread of it, at one stop. Nothing here waits. */
#ifndef UNWIND_VIEW_H
#define UNWIND_VIEW_H

#include "unwind/contents.h"
#include "unwind/row.h"

struct kernel_code;

/* With MISSING the view has noted what to fetch, and the caller is expected to ask again. */
enum presence { PRESENT, MISSING, ABSENT };

/* A file's place in the target. */
struct module {
    uint64_t start, end;
    uint64_t bias;                   /* target address less file address */
    const struct contents *contents; /* never NULL */
};

/* `end` is past the last byte. */
struct address_range {
    uint64_t start, end;
};

/* On a bare machine the use decides whether a read is made, and what is read along with it. */
enum memory_use {
    MEMORY_STACK,
    MEMORY_OTHER,
    MEMORY_REGISTER,  /* one that the architecture names: aligned, and allowed in device space */
    MEMORY_POINTED,   /* where a variable leads, which may be anywhere: only what is known */
    MEMORY_REQUESTED, /* by a client: just these bytes */
};

/* Of an address that cannot be read: whether code was mapped there, which a core has left out. */
enum lost_code { LOST_NOTHING, LOST_CODE, LOST_VDSO };

struct view {
    void *context;
    enum presence (*read)(void *context, uint64_t address, void *bytes, size_t size,
                          enum memory_use use);
    /* The low `size` bytes of a register as the thread stands. `names` has spaces between. */
    enum presence (*read_register)(void *context, const char *names, size_t size, uint64_t *value);
    /* All of such a register, in the target's order. The bytes last until the next fetch. */
    enum presence (*read_whole_register)(void *context, const char *names, struct span *value);
    /* The module stays valid for as long as the walk is used. */
    enum presence (*find_module)(void *context, uint64_t address, const struct module **module);
    /* Asks for `parts` (enum part) of a module's contents to be made ready. */
    void (*want_parts)(void *context, const struct module *module, unsigned parts);
    void (*report_damage)(void *context, const struct module *module, const struct damage *damage);
    /* Lists the RAM of a bare machine that may be searched: what the user declared, or else the
     * writable segments of the images, once a module has been looked up. False past the last. */
    bool (*ram_at)(void *context, size_t index, struct address_range *range);
    enum lost_code (*lost_code_at)(void *context, uint64_t address); /* may be NULL */
    /* May be NULL. The stack of the kernel's task that the thread is or runs, as far as it can
     * reach; empty if the kernel runs none. */
    const struct address_range *task_stack;
    const struct kernel_code *kernel; /* NULL unless it is a kernel's view, and that is known */
    bool is_process;                  /* rather than a bare machine */
};

#endif
