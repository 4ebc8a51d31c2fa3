/* Reading a kernel's structures as the unwinder reads a stack: nothing waits, and an inquiry that
 * has missed something is made again after a fetch. So it asks for all that it can at once, and
 * keeps nothing outside the census while `attempt.missed` is set. */
#ifndef SERVER_OS_RTOS_INQUIRY_H
#define SERVER_OS_RTOS_INQUIRY_H

#include "server/os/tasks.h"
#include "unwind/debuginfo/layouts.h"
#include "unwind/elf/objects.h"
#include "unwind/row_cache.h"

enum { RTOS_SYMBOL_LIMIT = 32, RTOS_MEMBER_LIMIT = 24, SWITCHER_LIMIT = 6 };

/* A census's `state`. Addresses are the target's. */
struct firmware {
    const struct rtos *kernel;
    struct image *image; /* a reference */
    uint64_t bias;
    unsigned processor;                       /* the first that runs it, in the stub's order */
    int64_t thread;                           /* the stub's id for that */
    struct object symbols[RTOS_SYMBOL_LIMIT]; /* in the kernel's order */
    struct layout members[RTOS_MEMBER_LIMIT]; /* likewise; a size of 0 is not known */
    struct code_address switchers[SWITCHER_LIMIT];
    size_t switcher_count;
};

struct inquiry {
    struct attempt attempt;
    struct census *census;
    struct firmware *firmware;
    /* May be NULL. Whatever is not surely memory is then read only in this task's own places. */
    const struct os_task *confined_to;

    struct view view;
    bool wants_module;
    uint64_t address;
    const struct module *module; /* whose `parts` are wanted, or NULL */
    unsigned parts;
};

typedef void inquirer(struct inquiry *inquiry, void *context);

/* Calls `inquire` until it misses nothing. */
bool inquiry_run(struct census *census, inquirer *inquire, void *context, struct error *error);

/* Pointers come from the target, so memory is read only where something shows that there is some.
 */
bool inquiry_may_read(const struct inquiry *inquiry, uint64_t address, size_t size);
bool inquire_bytes(struct inquiry *inquiry, uint64_t address, void *bytes, size_t size);

/* These give 0 for what cannot be read, or is not there. */
uint64_t inquire_number(struct inquiry *inquiry, uint64_t address, size_t size);
uint64_t inquire_word(struct inquiry *inquiry, uint64_t address);
uint64_t inquire_variable(struct inquiry *inquiry, unsigned symbol);
uint64_t inquire_member(struct inquiry *inquiry, uint64_t base, unsigned member);

/* In the census's arena. NULL unless it is text that ends within `size`, and is not empty. */
const char *inquire_name(struct inquiry *inquiry, uint64_t address, size_t size);

/* The first word of `functions` that names one of the innermost frames, or -1. A word also stands
 * for the function's clones. `registers` may be NULL for the processor's own. */
int find_on_stack(struct inquiry *inquiry, const struct registers *registers,
                  const char *functions);
/* Likewise, for one frame. */
int find_function(struct inquiry *inquiry, const struct frame *frame, const char *functions);

static inline uint64_t word_size_of(const struct inquiry *inquiry)
{
    return inquiry->attempt.arch->word_size;
}

static inline const struct object *symbol_of(const struct inquiry *inquiry, unsigned symbol)
{
    return &inquiry->firmware->symbols[symbol];
}

static inline bool has_member(const struct inquiry *inquiry, unsigned member)
{
    return inquiry->firmware->members[member].size != 0;
}

static inline uint64_t offset_of(const struct inquiry *inquiry, unsigned member)
{
    return inquiry->firmware->members[member].offset;
}

static inline uint64_t size_of(const struct inquiry *inquiry, unsigned member)
{
    return inquiry->firmware->members[member].size;
}

/* For a layout that was found without DWARF. It lasts. */
static inline void set_member(struct inquiry *inquiry, unsigned member, uint64_t offset,
                              uint64_t size)
{
    inquiry->firmware->members[member] = (struct layout){.offset = offset, .size = size};
}

static inline struct address_range range_of(const struct object *object)
{
    return (struct address_range){object->address, object->address + object->size};
}

static inline bool range_holds(struct address_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

#endif
