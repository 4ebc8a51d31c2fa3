/* Decides which processor is behind a stub, from what it says and what the user expects. */
#ifndef SERVER_STUB_IDENTIFY_H
#define SERVER_STUB_IDENTIFY_H

#include "server/stub/internal.h"

/* Of a machine with several kinds of processor, takes the kind that is expected, or else the first,
 * and warns of the others. It updates the opening's stop. */
bool identify_cluster(struct stub *stub, struct expectation expected, struct rsp_stop *first,
                      struct error *error);

/* Checks the source's `arch` against the stub, or else sets it, and makes sure that registers can
 * be read. */
bool identify_processor(struct stub *stub, struct expectation expected, struct error *error);

#endif
