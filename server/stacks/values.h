/* Reads the values of variables during a halt. All frames are tried together, so that their reads
 * share a batch. The stacks have just been collected from these walks, with options that ask for
 * values, and the caller still holds the target. */
#ifndef SERVER_STACKS_VALUES_H
#define SERVER_STACKS_VALUES_H

#include "server/stacks/walks.h"

/* Before the target is held: fails for an expression that cannot be parsed. */
bool options_check_values(const struct backtrace_options *options, struct error *error);

/* Gives the stacks what the options ask for. If the source fails on the way, the values so far
 * stand, with a warning. */
bool stacks_read_values(struct stacks *stacks, struct walks *walks,
                        const struct backtrace_options *options, struct error *error);

/* For stacks of the request's thread, that start at its frame. */
bool stacks_list_values(const struct stacks *stacks, struct walks *walks,
                        const struct value_request *request, struct value_listing *listing,
                        struct error *error);

#endif
