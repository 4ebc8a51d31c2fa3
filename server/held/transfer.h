/* The host's calls that move all their bytes unless a signal or an error comes between. */
#ifndef SERVER_HELD_TRANSFER_H
#define SERVER_HELD_TRANSFER_H

#include "server/held/tracee.h"

#include <sys/socket.h>

enum { TRANSFER_PART_LIMIT = 1024 };

struct transfer {
    const struct transfer_kind *kind;
    struct tracee_stop entry;
    uint64_t size;
    struct msghdr message; /* of any call with a vector, if only for that */
    struct iovec parts[TRANSFER_PART_LIMIT];
};

/* False if it is another call. `memory` is the process's /proc entry, open for writing too. */
bool transfer_read(struct transfer *transfer, pid_t thread, int memory,
                   const struct tracee_stop *entry);

/* The entry to a call for what is left after `done` bytes. */
struct tracee_stop transfer_rest(const struct transfer *transfer, uint64_t done);
/* Makes its vector fit that call, or for 0, as it was. It is QEMU's copy, not the guest's. */
void transfer_write_vector(const struct transfer *transfer, int memory, uint64_t done);

#endif
