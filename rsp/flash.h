/* What a probe's memory map says of an address. */
#ifndef RSP_FLASH_H
#define RSP_FLASH_H

#include "rsp/client.h"

/* Probes call whatever is not flash RAM, peripherals included. */
enum rsp_medium { RSP_MEDIUM_UNKNOWN, RSP_MEDIUM_READ_ONLY, RSP_MEDIUM_OTHER };

/* With no map, or a bad one, the medium is unknown. It sets the error only if it fails. */
bool rsp_find_medium(struct rsp_client *client, uint64_t address, enum rsp_medium *medium,
                     struct rsp_error *error);

#endif
