/* libev ends the process when an allocation fails, so its tables have a reserve to grow into. */
#ifndef SERVER_LOOP_RESERVE_H
#define SERVER_LOOP_RESERVE_H

/* For ev_set_allocator(): realloc(), where a size of 0 frees. Only for the loop's thread. */
void *reserve_realloc(void *old, long size);

#endif
