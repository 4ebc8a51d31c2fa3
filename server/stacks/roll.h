/* Which threads there are, and which of them a request is about. With tasks listed, a processor's
 * thread takes the id of the task that it runs, and the other tasks follow as further threads. */
#ifndef SERVER_STACKS_ROLL_H
#define SERVER_STACKS_ROLL_H

#include "server/stacks/walks.h"

/* For walks.c. A thread that the source lacks may be a task, whatever the options say. */
enum task_scope roll_scope(const struct backtrace_options *options,
                           const struct source_thread *threads, size_t count);
/* Gives each walk, which has its source's thread, the task of that. Adds walks for the others. */
bool roll_add_tasks(struct walks *walks, enum task_scope scope, struct error *error);

/* Shows the wanted walks among these to the scheduler. One that had ended may then go on. */
bool roll_review(struct walks *walks, struct thread_walk *first, struct thread_walk *end,
                 struct error *error);
/* For the thread's view. */
const struct address_range *roll_task_stack(const struct walks *walks,
                                            const struct thread_walk *thread);

/* Marks the walks that the options ask for, and gives those of tasks their saved registers. */
bool roll_choose(struct walks *walks, const struct backtrace_options *options, struct error *error);

/* The walk of the processor that caused the stop; NULL if there is none. */
struct thread_walk *roll_stopped_thread(const struct walks *walks);

#endif
