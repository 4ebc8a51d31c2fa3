/* Chooses among what the routes through a handler propose. The judge has the last word. */
#ifndef ARCH_HANDLER_CONTEST_H
#define ARCH_HANDLER_CONTEST_H

#include "arch/handler/recover.h"
#include "arch/handler/routes.h"

/* How well a proposal holds up. The last ones count its callers: a leaf's tells nothing of SP. */
enum support {
    SUPPORT_NONE,    /* no route has led to one */
    SUPPORT_REFUTED, /* by the model or by the judge */
    SUPPORT_NO_PC,
    SUPPORT_GUESS,
    SUPPORT_PC,
    SUPPORT_FULL = SUPPORT_PC + 2,
};

/* What speaks for a proposal, from the weightiest. More is better. */
enum merit { BY_SUPPORT, BY_SOUNDNESS, BY_CALLS, BY_CONSTANTS, BY_STACK, BY_CHANGES, BY_LIKENESS };

/* Starts out zeroed. */
struct candidate {
    int merits[BY_LIKENESS + 1];
    struct boundary boundary;
    bool is_shared;    /* several vectors fit alike, and the cause lists them */
    bool is_contested; /* other registers fit as well */
    bool has_stack;    /* the route has kept SP, as start-up code does not */
};

struct contest {
    struct recovery recovery;
    struct candidate from_vector, from_return; /* the best of each */
};

void contest_init(struct contest *contest, const struct trap_model *model, struct attempt *attempt,
                  const struct position *handler);
/* `vector` is where the route began, or NULL for one from the frame to the return. */
void contest_enter(struct contest *contest, const struct vector *vector, const struct route *route);
/* Once a route has been entered. */
void contest_decide(const struct contest *contest, struct boundary *boundary);

#endif
