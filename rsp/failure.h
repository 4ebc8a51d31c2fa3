/* Filling in an rsp_error. Both give false, so that a caller can return it. */
#ifndef RSP_FAILURE_H
#define RSP_FAILURE_H

#include "rsp/client.h"

/* Messages quote stubs, so all but printable ASCII becomes '?'. */
__attribute__((format(printf, 3, 4))) bool rsp_fail(struct rsp_error *error, enum rsp_failure kind,
                                                    const char *format, ...);
bool rsp_fail_no_memory(struct rsp_error *error);

#endif
