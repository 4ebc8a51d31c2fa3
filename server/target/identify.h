/* Decides which processor a target has, from the user's word, the ELF files and the stub. */
#ifndef SERVER_TARGET_IDENTIFY_H
#define SERVER_TARGET_IDENTIFY_H

#include "server/modules/files.h"

/* Before connecting. `name` may be NULL, and so may `*arch` be afterwards. */
bool identify_from_files(const struct files *files, const char *name, const struct arch **arch,
                         struct error *error);

/* Of a machine with several kinds of processor, takes the kind that `stub->arch` names, or else the
 * first, and warns of the others. It updates the opening's stop. */
bool identify_cluster(struct stub *stub, const struct files *files, struct rsp_stop *first,
                      json_t *warnings, struct error *error);

/* Checks `stub->arch` against the stub, or else sets it, and makes sure that registers can be read.
 * `source` says where the expectation comes from, for messages. */
bool identify_from_stub(struct stub *stub, const struct files *files, int64_t thread,
                        const char *source, struct error *error);

/* Where no file or option fixes it, follows a processor that has changed its byte order. */
bool identify_byte_order(struct stub *stub, int64_t thread, struct error *error);

#endif
