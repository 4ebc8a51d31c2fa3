/* A sampler that gets a processor only when its target gives one up sees the target only where it
 * waits. */
#ifndef SERVER_BASE_PROMPTNESS_H
#define SERVER_BASE_PROMPTNESS_H

/* Asks for short turns, which come as soon as this thread wakes, and add up to no larger a share.
 * Later children inherit that. Linux before 6.12 ignores it. */
void ask_for_prompt_turns(void);

#endif
