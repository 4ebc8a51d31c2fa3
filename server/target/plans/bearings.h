/* Where a step stands in the source, and which statements end it. Addresses are the target's. */
#ifndef SERVER_TARGET_PLANS_BEARINGS_H
#define SERVER_TARGET_PLANS_BEARINGS_H

#include "server/base/error.h"
#include "server/source/stop.h"
#include "server/target/plans/outlook.h"
#include "unwind/debuginfo/outline.h"

/* Zero is code with no lines. */
struct bearings {
    const struct arch *arch;
    struct outline outline;
    uint64_t bias;
    enum step_by by;
    uint32_t scope; /* of the line that the step is to leave */
    unsigned line;  /* 0 if any statement of that scope ends it */
    bool is_in_prologue;
};

/* Fills in zeroed bearings for the instruction that a frame stands for. It may wait. Free them
 * whatever happens, which zeroes them. */
bool bearings_take(struct bearings *bearings, const struct arch *arch, const struct frame *frame,
                   enum step_by by, struct error *error);
void bearings_free(struct bearings *bearings);

static inline bool bearings_exist(const struct bearings *bearings)
{
    return outline_exists(&bearings->outline);
}

static inline bool bearings_are_of_assembly(const struct bearings *bearings)
{
    return outline_scope(&bearings->outline, 0)->declared.line == UINT32_MAX;
}

/* Each of these is for bearings that were just taken at `pc`, and tells whether the step is over.
 */

/* It begins at the statement that its user sees. A later one may begin at that address too. */
bool bearings_begin(struct bearings *bearings, uint64_t pc, struct statement_view shown,
                    struct statement_view *view);
/* The thread has come back from a call, or has otherwise landed in another frame. */
bool bearings_return(struct bearings *bearings, uint64_t pc, struct statement_view *view);
/* It has been called. */
bool bearings_enter(struct bearings *bearings, uint64_t pc, struct statement_view *view);

/* The same, for an address that the thread has reached in the function. */
bool bearings_end_at(const struct bearings *bearings, uint64_t pc, struct statement_view *view);
/* For an outlook, whose context is the bearings. */
enum region bearings_region_of(const void *context, uint64_t address);

/* Whether the two are parts of one function in the source, as where a compiler has split it. */
bool bearings_are_akin(const struct bearings *one, const struct bearings *other);

#endif
