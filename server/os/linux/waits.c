#include "server/os/linux/waits.h"

#include "server/os/linux/process.h"
#include "unwind/walk.h"

/* The operations of futex(), and the bits of a word that names its owner. */
enum { WAIT = 0, LOCK_PI = 6, WAIT_BITSET = 9, LOCK_PI2 = 13, OPERATION = 0x7f, PRIVATE = 0x80 };
enum { OWNER_ID = 0x3fffffff };

struct inquiry {
    struct census *census;
    struct kernel *kernel;
    struct guest_reader reader;
    struct os_task *task;
};

/* A process knows its threads by their ids in its own namespace, which is the innermost. */
static uint32_t inner_id(struct inquiry *inquiry, const struct os_task *task)
{
    enum { DEEPEST = 32 };
    struct guest_reader *reader = &inquiry->reader;
    const uint64_t *at = inquiry->kernel->layout.at;
    uint64_t pid = guest_pointer(reader, task->address + at[TASK_THREAD_PID]);
    uint64_t level = guest_int(reader, pid + PID_LEVEL_AT);
    return level <= DEEPEST ? guest_int(reader, pid + at[PID_NUMBERS] + 2 * reader->word * level)
                            : 0;
}

/* Ids are looked up as they stand unless the waiter is in a namespace. There, only its own process
 * is sure to count alike. */
static const struct os_task *thread_known_as(struct inquiry *inquiry, uint32_t id, bool is_private)
{
    const struct os_task *own = inquiry->task;
    if (id == 0 || id > PID_LIMIT || !layout_settle_pid(inquiry->kernel, &inquiry->reader))
        return NULL;
    bool is_inside = inner_id(inquiry, own) != own->facts.id.value;
    for (size_t i = 0; i < inquiry->census->count; i++) {
        const struct os_task *task = &inquiry->census->tasks[i];
        bool is_sibling = task->facts.process.value == own->facts.process.value;
        if (is_inside ? is_sibling && inner_id(inquiry, task) == id
                      : (is_sibling || !is_private) && task->facts.id.value == id)
            return task;
    }
    return NULL;
}

static void note_wait(struct inquiry *inquiry, const char *kind, uint64_t address,
                      const struct os_task *holder, bool times_out)
{
    if (!holder)
        return;
    inquiry->task->facts.waits_on =
        (struct wait_facts){.kind = kind, .address = address, .times_out = times_out};
    inquiry->task->holder = holder->address;
}

/* glibc's mutex begins with its state, a count and its owner. Its users follow, or its kind and
 * then those. A join waits on a word that holds the other thread's id. */
static void explain_futex(struct inquiry *inquiry)
{
    enum { STATE, COUNT, OWNER, WORD_COUNT = 5, CONTENDED = 2 };
    struct guest_reader *reader = &inquiry->reader;
    struct os_task *task = inquiry->task;
    uint64_t arguments[CALL_ARGUMENTS];
    uint8_t bytes[4];
    uint32_t words[WORD_COUNT] = {0};
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        arguments[i] = guest_word(reader, task->call_arguments[i]);
    for (size_t i = 0; i < WORD_COUNT; i++) {
        enum reading reading =
            source_read(&task->space->source, arguments[0] + 4 * i, bytes, 4, reader->error);
        reader->failed |= reading == READ_FAILED;
        if (reading == READ_OK)
            words[i] = (uint32_t)bytes_to_uint(bytes, 4, inquiry->kernel->arch->big_endian);
    }
    uint64_t operation = arguments[1] & OPERATION;
    bool is_private = arguments[1] & PRIVATE;
    bool waits =
        (operation == WAIT || operation == WAIT_BITSET) && words[STATE] == (uint32_t)arguments[2];
    bool times_out = operation == WAIT_BITSET && arguments[3];
    bool is_robust = words[STATE] >> 31 && (words[STATE] & OWNER_ID) == words[OWNER];
    if (operation == LOCK_PI || operation == LOCK_PI2 || (waits && is_robust))
        note_wait(inquiry, "mutex", arguments[0],
                  thread_known_as(inquiry, words[STATE] & OWNER_ID, is_private), arguments[3]);
    else if (waits && words[STATE] == CONTENDED && words[OWNER] && words[reader->word == 8 ? 3 : 4])
        note_wait(inquiry, "mutex", arguments[0],
                  thread_known_as(inquiry, words[OWNER], is_private), times_out);
    if (!task->holder && waits && operation == WAIT_BITSET && !is_private)
        note_wait(inquiry, "join", arguments[0], thread_known_as(inquiry, words[STATE], true),
                  times_out);
}

/* Its first word is its owner, with a flag that there are waiters. */
static bool take_mutex(struct inquiry *inquiry, uint64_t mutex)
{
    enum { FLAGS = 7, HAS_WAITERS = 1 };
    uint64_t owner = guest_word(&inquiry->reader, mutex);
    if (owner & HAS_WAITERS)
        note_wait(inquiry, "kernel mutex", mutex,
                  census_find(inquiry->census, owner & ~(uint64_t)FLAGS), false);
    return inquiry->task->holder != 0;
}

/* A waiter is two links and a task, on that task's stack. NULL if this is none. */
static const struct os_task *waiter_at(struct inquiry *inquiry, uint64_t node)
{
    const struct os_task *task =
        census_find(inquiry->census, guest_word(&inquiry->reader, node + 2 * inquiry->reader.word));
    return task && node >= task->stack.start && node < task->stack.end ? task : NULL;
}

/* The head of the waiters follows the owner and a lock or two. From Linux 7.1 there is no head,
 * but the mutex points at its first waiter, and the task at the mutex. */
static void follow_waiters(struct inquiry *inquiry, uint64_t own)
{
    enum { WAITER_LIMIT = 4096, HEAD_WITHIN = 12, TASK_TAIL = 1024 };
    struct guest_reader *reader = &inquiry->reader;
    const struct os_task *earlier;
    uint64_t node = guest_pointer(reader, own + reader->word);
    for (size_t i = 0; i < WAITER_LIMIT && node != own && (earlier = waiter_at(inquiry, node));
         i++) {
        /* Otherwise each of a crowd would pass all the others. */
        if (earlier->holder && take_mutex(inquiry, earlier->facts.waits_on.address))
            return;
        node = guest_pointer(reader, node + reader->word);
    }
    for (uint64_t i = 1; node != own && i <= HEAD_WITHIN; i++) {
        if (take_mutex(inquiry, node - i * reader->word))
            return;
    }
    uint64_t tail = inquiry->task->address + inquiry->kernel->layout.at[TASK_SIGNAL];
    for (uint64_t at = tail; node == own && at < tail + TASK_TAIL; at += reader->word) {
        uint64_t mutex = guest_pointer(reader, at);
        for (uint64_t i = 1; mutex && i <= HEAD_WITHIN; i++) {
            if (waiter_at(inquiry, guest_pointer(reader, mutex + i * reader->word)) &&
                take_mutex(inquiry, mutex))
                return;
        }
    }
}

static void explain_mutex(struct inquiry *inquiry, const struct frame *frame)
{
    enum { LARGEST_FRAME = 512 };
    struct guest_reader *reader = &inquiry->reader;
    uint64_t word = reader->word;
    for (uint64_t at = frame->sp; at < frame[1].sp && at - frame->sp < LARGEST_FRAME; at += word) {
        uint64_t next = guest_pointer(reader, at);
        if (next && guest_word(reader, at + 2 * word) == inquiry->task->address &&
            guest_word(reader, next + word) == at)
            follow_waiters(inquiry, at);
    }
}

static bool begins_with(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

bool waits_review(struct census *census, struct os_task *task, struct walk *walk, bool is_saved,
                  struct error *error)
{
    if (!is_saved || task->holder || strcmp(task->facts.state, "ready") == 0)
        return true;
    struct inquiry inquiry = {census, kernel_of(census->modules),
                              guest_reader_of(census->source, error), task};
    for (size_t i = 0; i + 1 < walk->count && walk->frames[i].kind == FRAME_CALL; i++) {
        const struct frame *frame = &walk->frames[i];
        const char *name = kernel_function_at(inquiry.kernel, frame_lookup_address(frame));
        if (frame->guess)
            break;
        if (begins_with(name, "__mutex_lock") && !task->holder) {
            explain_mutex(&inquiry, frame);
        } else if ((word_list_has("do_futex futex_wait_restart", name) ||
                    begins_with(name, "futex_lock_pi") || strcmp(name, "futex_wait") == 0) &&
                   task->call_arguments[0] && task->space) {
            explain_futex(&inquiry);
            break;
        }
    }
    return !inquiry.reader.failed;
}
