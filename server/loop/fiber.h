/* Stacks, and switching between them, in a way that the sanitizers can follow. */
#ifndef SERVER_LOOP_FIBER_H
#define SERVER_LOOP_FIBER_H

#include <stdbool.h>
#include <stddef.h>

struct fiber;

/* Only the pages of the stack that are touched cost memory. NULL when out of memory. */
struct fiber *fiber_new(void (*body)(void *argument), void *argument, size_t stack_size);

/* From the thread's own stack: runs `fiber` until it suspends. Gives true, and frees it, if its
 * body has returned. */
bool fiber_resume(struct fiber *fiber);

/* From inside `fiber`: goes back to fiber_resume(). */
void fiber_suspend(struct fiber *fiber);

#endif
