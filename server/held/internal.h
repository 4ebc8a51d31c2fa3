/* A held emulator, as the files behind held.h see it. */
#ifndef SERVER_HELD_INTERNAL_H
#define SERVER_HELD_INTERNAL_H

#include "server/held/held.h"
#include "server/held/twin.h"
#include "unwind/arena.h"

struct held_thread {
    pid_t id;
    char name[THREAD_NAME_SIZE];
    const struct cpu *cpu;
    struct held_register *registers; /* those that were asked for */
    bool has_wishes;
};

struct held {
    struct source source;
    char name[32];
    pid_t process;
    struct memory memory;
    struct cpus cpus;
    struct guest guest;
    int program_file;

    struct held_thread *threads;  /* by rising id */
    struct source_thread *listed; /* the same, in the order of their creation */
    size_t thread_count;

    struct twin twin;
    const struct held_thread *adopted; /* whose state the twin has; may be NULL */
    struct arena registers;
    bool lacks_memory; /* for a wish; the next fetch fails */

    struct glimpser glimpser; /* zero unless it runs on */
    bool has_fresh_map;
    unsigned refusals; /* of ptrace, since the last stop */
};

static inline struct held *held_of(struct source *source)
{
    return (struct held *)source;
}

/* In held.c. Explains an errno of ptrace, and gives false. */
bool held_refuse_stop(int failure, struct error *error);

/* In running.c; they do nothing to one that is stopped. The first lists the mappings again, at most
 * once a glance, and tells whether it has. The second lets later copies of a stack reach there. */
bool held_remap(struct held *held, pid_t thread);
void held_note_stack_read(struct held *held, uint64_t address);

/* In threads.c. The second gives NULL if there is no such thread. */
bool held_list_threads(struct held *held, const struct hold *hold, const char *emulator,
                       struct error *error);
struct held_thread *held_find_thread(const struct held *held, int64_t id);

/* In registers.c: the source's methods. */
enum presence held_peek_register(struct source *source, int64_t id, const char *names,
                                 struct span *value);
bool held_fetch(struct source *source, struct error *error);
bool held_write_register(struct source *source, int64_t id, const char *names, struct span value,
                         struct error *error);

#endif
