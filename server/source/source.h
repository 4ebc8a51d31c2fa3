/* Where bytes and registers come from: a live stub, a file or a client. All that unwinds and names
 * is written against this, once.
 *
 * A peek never waits. What it cannot answer is MISSING, and the next fetch serves all such wishes
 * together, so callers loop. Answers last until the target runs. The caller holds `lock`, and the
 * target is halted. */
#ifndef SERVER_SOURCE_SOURCE_H
#define SERVER_SOURCE_SOURCE_H

#include "server/base/error.h"
#include "server/base/warnings.h"
#include "server/loop/task.h"
#include "server/source/policy.h"
#include "server/source/stop.h"
#include "unwind/arch.h"
#include "unwind/paging.h"
#include "unwind/view.h"

struct recording;
struct signal_info;
struct source;

/* What a read that waits comes to. Only READ_FAILED sets the error. */
enum reading { READ_OK, READ_ABSENT, READ_FAILED };

struct source_thread {
    int64_t id;
    const char *name; /* may be NULL */
};

struct source_library {
    const char *path; /* on the target */
    uint64_t bias;
    uint64_t dynamic_address;
};

/* A file of the target's own system, on its way here. */
struct source_file {
    const char *path;
    uint64_t size_limit;
    /* Is asked once the file is known to exist, and the next two are set. It may wait. */
    bool (*is_wanted)(struct source_file *file, bool *wanted, struct error *error);
    uint64_t stated_size, modified; /* both 0 if the source does not tell */
    size_t size;                    /* of what has come, even if that is not all */
    uint8_t *bytes; /* NULL unless it is complete; then the caller's, with room for one more */
};

struct source_methods {
    void (*free)(struct source *source);
    /* All of it or nothing. For its sake, nothing beyond the fence is touched. */
    enum presence (*peek_memory)(struct source *source, uint64_t address, void *bytes, size_t size,
                                 struct fence fence, bool reads_ahead);
    /* `names` holds spellings of one register with spaces between. The bytes are in the target's
     * order. */
    enum presence (*peek_register)(struct source *source, int64_t thread, const char *names,
                                   struct span *value);
    /* Never ABSENT, and never empty. */
    enum presence (*peek_threads)(struct source *source, const struct source_thread **threads,
                                  size_t *count);

    /* The rest may be NULL. */

    /* Needed if any peek gives MISSING. */
    bool (*fetch)(struct source *source, struct error *error);
    /* A machine's RAM, for a source that `reads_physically`. Nothing else is ever touched. */
    enum presence (*peek_physical)(struct source *source, uint64_t address, void *bytes,
                                   size_t size, bool exactly);
    /* Lists the RAM that a file holds, which costs nothing to search. False past the last. */
    bool (*dumped_ram_at)(struct source *source, size_t index, struct address_range *ram);
    enum presence (*peek_auxv)(struct source *source, struct span *auxv);
    enum presence (*peek_executable)(struct source *source, const char **path);
    /* A list of its own, without the main program. */
    enum presence (*peek_libraries)(struct source *source, const struct source_library **libraries,
                                    size_t *count);
    /* What the system tells of the signal that stopped this thread. */
    enum presence (*peek_signal)(struct source *source, int64_t thread, struct signal_info *info);
    enum lost_code (*lost_code_at)(struct source *source, uint64_t address);
    bool (*read_file)(struct source *source, struct source_file *file, struct error *error);
    /* Exactly these bytes, afresh, and with `device` just once. Otherwise peeks serve. */
    enum reading (*read_exactly)(struct source *source, uint64_t address, uint8_t *bytes,
                                 size_t size, bool device, struct error *error);
    bool (*write_register)(struct source *source, int64_t thread, const char *names,
                           struct span value, struct error *error);
    /* Lets all of a thread's registers join the next fetch. */
    void (*anticipate_registers)(struct source *source, int64_t thread);
    /* Lets the RAM that the last few stops have read join the next fetch. Call it once a stop. */
    void (*anticipate_physical)(struct source *source);
    /* Addresses are translated as this processor would, for the rest of the stop. False when out of
     * memory. */
    bool (*read_through)(struct source *source, int64_t thread);
    /* Later peeks see memory as this thread's cluster does; for 0, as the main one does. */
    void (*view_as)(struct source *source, int64_t thread);
    /* Whether this thread's register windows are known to be on its stack. */
    bool (*has_flushed_windows)(struct source *source, int64_t thread);
    /* Whether the module that starts there is known to have had another build id. */
    bool (*had_other_build)(struct source *source, uint64_t start, struct span build_id);
};

struct source_traits {
    bool is_process;       /* a program under an operating system, rather than a machine */
    bool emulates_kernel;  /* so a stop leaves the processor as it is, as on a machine */
    bool stops_one_thread; /* the others run on during a stop */
    bool reads_physically;
    bool is_excerpt;    /* it holds little code besides that around its frames */
    bool batches_reads; /* so one that may be needed later costs little along with another */
};

/* The first member of each kind of source. */
struct source {
    const struct source_methods *methods;
    const char *name; /* the endpoint, for messages; borrowed */
    struct source_traits traits;
    const struct arch *arch; /* NULL until it is known */
    bool arch_is_inferred;   /* from the source alone, with no file and no option */
    struct memory_policy policy;
    struct kernel_map map; /* zero until a kernel is found. Then its addresses are read by this */
    struct recording *recording; /* borrowed, and NULL but while a snapshot is taken */
    /* Borrowed from a sampler during its halt, and otherwise zero. They spare the question. */
    struct presumed_threads {
        const struct source_thread *list;
        size_t count;
    } presumed;

    struct task_lock lock;
    struct stop stop;                 /* what clients see; a brief halt does not change it */
    int64_t stopped_thread;           /* the last, also of a brief halt */
    struct warnings warnings;         /* for the stacks of this stop */
    struct warnings lasting_warnings; /* for those of every stop */
};

/* For makers of sources, on zeroed memory. */
void source_init(struct source *source, const struct source_methods *methods, const char *name);
void source_free(struct source *source); /* takes NULL */

static inline bool source_is_alive(const struct source *source)
{
    return source->stop.state == TARGET_RUNNING || source->stop.state == TARGET_STOPPED;
}

/* Serves the wishes of all peeks so far. A task that was cancelled fails here. */
bool source_fetch(struct source *source, struct error *error);

/* These do not wait. */

/* Why this is not to be read, as the end of a sentence that begins with the address; or NULL. */
const char *source_refusal(const struct source *source, uint64_t address, size_t size,
                           enum memory_use use);
/* Every read of memory passes here. What the policy refuses is absent. */
enum presence source_peek_memory(struct source *source, uint64_t address, void *bytes, size_t size,
                                 enum memory_use use);
/* In the target's order. */
enum presence source_peek_whole_register(struct source *source, int64_t thread, const char *names,
                                         struct span *held);
/* The low `size` bytes of a register. */
enum presence source_peek_register(struct source *source, int64_t thread, const char *names,
                                   size_t size, uint64_t *value);
enum presence source_peek_auxv(struct source *source, struct span *auxv);
enum presence source_peek_executable(struct source *source, const char **path);
enum presence source_peek_libraries(struct source *source, const struct source_library **libraries,
                                    size_t *count);
enum lost_code source_lost_code_at(struct source *source, uint64_t address);
/* Lets exactly these bytes join the next fetch, if they are few, and tells whether they will. Both
 * ends must be known to be memory. */
bool source_anticipate_memory(struct source *source, struct address_range range,
                              enum memory_use use);
void source_anticipate_registers(struct source *source, int64_t thread);
void source_view_as(struct source *source, int64_t thread);

/* These may wait. */

enum reading source_read_for(struct source *source, uint64_t address, void *bytes, size_t size,
                             enum memory_use use, struct error *error);
/* For MEMORY_OTHER. */
enum reading source_read(struct source *source, uint64_t address, void *bytes, size_t size,
                         struct error *error);
enum reading source_read_words(struct source *source, uint64_t address, uint64_t *words,
                               size_t count, struct error *error);
/* A string that does not end within `capacity` is absent. */
enum reading source_read_string(struct source *source, uint64_t address, char *text,
                                size_t capacity, struct error *error);
enum reading source_read_named_register(struct source *source, int64_t thread, const char *names,
                                        size_t size, uint64_t *value, struct error *error);
enum reading source_read_register(struct source *source, int64_t thread, uint8_t slot,
                                  uint64_t *value, struct error *error);
enum reading source_read_whole_auxv(struct source *source, struct span *auxv, struct error *error);
/* The value of one entry of the auxiliary vector. */
enum reading source_read_auxv(struct source *source, uint64_t type, uint64_t *value,
                              struct error *error);

/* A whole word. The source must have the method. */
bool source_write_register(struct source *source, int64_t thread, const char *names, uint64_t value,
                           struct error *error);

enum presence source_peek_threads(struct source *source, const struct source_thread **threads,
                                  size_t *count);
bool source_read_threads(struct source *source, const struct source_thread **threads, size_t *count,
                         struct error *error);
/* Fails with ERROR_NO_THREAD unless there is this thread. */
bool source_check_thread(struct source *source, int64_t thread, struct error *error);

/* Where no file or option fixes it, follows a processor that has changed its byte order. */
bool source_follow_byte_order(struct source *source, struct error *error);

/* `in_user_mode` is false where the processor or the source cannot tell. */
bool source_is_in_user_mode(struct source *source, int64_t thread, bool *in_user_mode,
                            struct error *error);
/* A processor in user mode may not see the kernel, so have memory read through another. */
bool source_choose_reader(struct source *source, struct error *error);
/* One try of that, for a caller that knows the threads. */
bool source_offer_reader(struct source *source, int64_t thread, bool *chosen, struct error *error);

#endif
