/* The tasks' stacks: their bounds, what is unused, and what an overflow has overwritten. */
#ifndef SERVER_OS_RTOS_STACKS_H
#define SERVER_OS_RTOS_STACKS_H

#include "server/os/rtos/rtos.h"

/* A task's `stack.end` is only a bound until its size is known, and 0 where there is none. */
void stacks_set_size(struct os_task *task, uint64_t size);
/* `variable` holds the start of the stack, unless it has no name. */
void stacks_bound_by_variable(struct os_task *task, struct object variable);

/* Lets the first reads of a survey join those of the list. */
void stacks_anticipate(struct inquiry *inquiry);
bool stacks_survey(struct census *census, struct error *error);

bool stack_holds(const struct os_task *task, uint64_t sp);
/* Whether a stack pointer of this task lies where an overflow leads. */
bool stack_is_overrun(const struct os_task *task, uint64_t sp);
/* `lowest` is how far it is known to have come. */
void stacks_note_overflow(struct census *census, struct os_task *task, uint64_t lowest);

#endif
