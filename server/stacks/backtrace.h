/* Stacks with names: what text, JSON, the adapter and the profiler are each made from. Its texts
 * are UTF-8, but not to be trusted; NULL, and 0 for a line or a column, stand for what is not
 * known. */
#ifndef SERVER_STACKS_BACKTRACE_H
#define SERVER_STACKS_BACKTRACE_H

#include "server/base/warnings.h"
#include "server/os/task_facts.h"
#include "server/source/stop.h"
#include "server/values/value.h"
#include "unwind/arena.h"
#include "unwind/frame.h"

enum frame_role { ROLE_CALL, ROLE_INLINE, ROLE_TAIL_CALL, ROLE_SIGNAL, ROLE_EXCEPTION, ROLE_COUNT };

/* Where the debug information describes some code. It holds only while the stacks are there. */
struct code_origin {
    const struct module *module; /* NULL if it has no names from there */
    uint64_t address;            /* in the file */
    const char *twin;
    size_t depth;  /* of inlining; 0 for the function itself */
    bool has_left; /* that function, by a tail call */
};

/* What frames at one address share, so that a deep recursion holds it once. */
struct named_code {
    size_t number; /* its own, and less than the backtrace's `code_limit` */
    uint64_t pc;
    enum frame_role role;
    enum method method;
    bool guess, has_sp;
    const char *module;
    uint64_t file_address; /* if there is a module */
    const char *function;
    const char **aliases; /* the other functions that this code may be */
    size_t alias_count;
    const char *symbol;
    uint64_t offset; /* of pc from the symbol */
    const char *file;
    unsigned line, column;
    struct code_origin origin;
};

struct named_cause {
    const char *name, *message;
    bool has_address;
    uint64_t address;
};

struct named_register {
    const char *name;
    uint64_t value;
};

struct named_frame {
    const struct named_code *code;
    uint64_t sp;                            /* if the code has_sp */
    const struct named_cause *cause;        /* of a signal or an exception; otherwise NULL */
    const struct named_register *registers; /* up to one with no name; NULL unless asked for */
    const struct frame_values *values;      /* may be NULL */
};

/* Frames that are left out of the middle of a stack. Zero is none. */
struct named_omission {
    size_t at; /* the index of the frame that comes after them */
    size_t count;
    size_t period; /* if they only repeat so many frames before them; otherwise 0 */
};

struct named_stack {
    int64_t id;
    const char *name;
    const struct task_facts *task;   /* may be NULL */
    const struct named_cause *cause; /* of the signal that stopped it; otherwise NULL */
    bool unstable;
    const struct named_frame *frames; /* innermost first */
    size_t count;
    struct named_omission omission;
    enum end_reason end;
    const char *end_message; /* never NULL */
};

struct backtrace {
    const struct arch *arch; /* NULL if it is a server's, and unknown to us */
    struct stop stop;
    struct warnings warnings;
    struct named_stack *threads; /* the one that caused the stop first */
    size_t count;
    struct deadlocks deadlocks;
    struct log_lines log;
    const struct value_list *printed; /* NULL unless there are expressions */
    size_t code_limit;
    struct named_frame *frames; /* of one thread after another */
    size_t frame_count, frame_capacity;
    struct arena arena, values;
};

/* For those who make one: its threads are zeroed. NULL and false mean that memory ran out. */
struct backtrace *backtrace_new(size_t thread_count);
struct named_code *backtrace_add_code(struct backtrace *backtrace);
/* Threads get their frames in order. */
bool backtrace_add_frame(struct backtrace *backtrace, struct named_stack *stack,
                         struct named_frame frame);
/* Gives it, ready to be read, if it is `complete` and its arena never failed. Otherwise it frees it
 * and gives NULL. */
struct backtrace *backtrace_finish(struct backtrace *backtrace, bool complete);

void backtrace_free(struct backtrace *backtrace); /* takes NULL */

/* The `kind` of a frame in the RPC interface. */
const char *role_name(enum frame_role role);

/* What people are shown in place of a frame that has a cause. */
const char *boundary_label(enum frame_role role);

enum { ALIASES_TEXT_SIZE = 256 };

/* " (or b, c and 5 more)" for code that has aliases, and otherwise "". */
const char *aliases_text(const struct named_code *code, char text[ALIASES_TEXT_SIZE]);

#endif
