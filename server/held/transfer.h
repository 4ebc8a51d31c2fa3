/* The host's calls that move all their bytes unless a signal or an error comes between. */
#ifndef SERVER_HELD_TRANSFER_H
#define SERVER_HELD_TRANSFER_H

#include "server/held/tracee.h"

/* The bytes that such a call asks for; 0 for any other. `memory` is the process's /proc entry. */
uint64_t transfer_size(pid_t thread, int memory, const struct tracee_stop *entry);

/* Together these make it a call for the rest. A vector is QEMU's own copy, and is changed in place
 * so that only its last bytes are left. */
void transfer_move_arguments(struct tracee_stop *entry, uint64_t done);
void transfer_trim_vector(int memory, const struct tracee_stop *entry, uint64_t left);

#endif
