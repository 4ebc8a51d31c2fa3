/* The registers and bytes that a client has sent, as a source of one thread. What they lack is
 * noted as needs, which the client serves before it asks again.
 *
 * A walk stops at the first thing that it lacks: the fetch fails with ERROR_UNREADABLE. For all
 * else, such as the check of a file, the bytes count as absent for now, so that the needs of one
 * answer reach as far as they can. */
#ifndef SERVER_SOURCE_CLIENT_H
#define SERVER_SOURCE_CLIENT_H

#include "server/source/options.h"
#include "server/source/source.h"

enum { NEED_LIMIT = 256 }; /* in one answer */

struct client_state {
    const struct named_value *registers;
    size_t register_count;
    const struct span *memory; /* an empty one says that its address cannot be read */
    size_t memory_count;
    const struct named_value *auxv; /* each name is a number */
    size_t auxv_count;
};

/* NULL on failure. It is empty until client_load(). */
struct source *client_new(struct error *error);
/* Copies the state. The source must have its processor. */
bool client_load(struct source *source, const struct client_state *state, struct error *error);

/* While it is set, needs take in the neighbouring pages, where a list is likely to go on. */
void client_follow_list(struct source *source, bool is_following);

/* Borrowed. They do not overlap, and none crosses a page boundary. */
const struct address_range *client_needs(const struct source *source, size_t *count);

#endif
