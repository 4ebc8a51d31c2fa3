/* Stacks, and switching between them, in a way that the sanitizers can follow. */
#ifndef SERVER_LOOP_FIBER_H
#define SERVER_LOOP_FIBER_H

#include <stdbool.h>

struct fiber;

/* NULL when out of memory. */
struct fiber *fiber_new(void (*body)(void *argument), void *argument);

/* From the thread's own stack: runs `fiber` until it suspends. Gives true, and frees it, if its
 * body has returned. */
bool fiber_resume(struct fiber *fiber);

/* From inside `fiber`: goes back to fiber_resume(). */
void fiber_suspend(struct fiber *fiber);

#endif
