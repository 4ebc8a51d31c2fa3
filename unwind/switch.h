/* A task's saved context, found by running the code that switches to it. Every port of every kernel
 * saves registers in its own way, and that code is the one true description. Nothing is written to
 * the target. */
#ifndef UNWIND_SWITCH_H
#define UNWIND_SWITCH_H

#include "unwind/judge.h"

enum { PRESET_LIMIT = 2 };

/* Memory as the kernel would have left it, had it just chosen the task. */
struct preset {
    struct address_range range;
    bool is_known;
    uint64_t word; /* each word of the range */
};

struct switch_request {
    struct code_address entry;
    struct address_range block;          /* the task's own */
    uint64_t argument;                   /* the first, where the code is a function; or 0 */
    struct preset presets[PRESET_LIMIT]; /* the first that covers an address counts */
};

struct saved_context {
    struct registers registers;
    bool is_interrupted; /* at its pc, rather than waiting for a call to return there */
    bool is_disputed;    /* by another path through the code */
    const char *problem; /* may tell why there is none */
};

struct switch_model {
    /* The handler of the exception by which tasks usually give way. */
    bool (*find_entry)(struct attempt *attempt, struct code_address *entry);
    bool (*follow)(struct attempt *attempt, const struct switch_request *request,
                   struct saved_context *context);
};

/* `is_in_place` says that its stack pointer is known to lie in the task's own stack. */
enum verdict judge_saved_context(struct attempt *attempt, const struct saved_context *context,
                                 bool is_in_place);

#endif
