/* A few threads for work that would stall the loop. */
#ifndef SERVER_LOOP_POOL_H
#define SERVER_LOOP_POOL_H

/* Runs `work` on a worker while the current task waits, which cannot be cancelled. If no thread
 * can be had, it runs on the loop instead. */
void pool_run(void (*work)(void *argument), void *argument);

/* For the first task, if the loop has nobody else to serve: it does its own work from now on, which
 * spares it a thread's start and two wake-ups for each job. */
void pool_forgo(void);

/* Ends the workers. Call it after the last task. */
void pool_stop(void);

#endif
