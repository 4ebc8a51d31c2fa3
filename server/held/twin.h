/* A second, throw-away copy of the emulator, which waits in its stub and never runs.
 *
 * How QEMU keeps a guest's registers differs with each processor and version, and some are worked
 * out from several fields. So a thread's state is copied into the twin, whose stub then tells any
 * register by GDB's name for it. */
#ifndef SERVER_HELD_TWIN_H
#define SERVER_HELD_TWIN_H

#include "server/held/cpus.h"
#include "server/stub/stub.h"

struct twin {
    struct stub *stub; /* borrowed */
    struct memory memory;
    uint64_t object;
    size_t size;
    size_t probe_at;  /* in the object: where one known register is */
    size_t state_at;  /* where the registers begin */
    uintptr_t *own;   /* each word of the object that is the twin's own pointer; else 0 */
    uintptr_t *words; /* room for an object */
};

/* Checks that it is like `original`. Close it after a failure too. */
bool twin_open(struct twin *twin, struct stub *stub, pid_t process, const struct cpus *original,
               struct error *error);
void twin_close(struct twin *twin); /* takes one that is zeroed */

/* Finds the offset of a register in the object. `words` then holds the twin's own. */
bool twin_locate(struct twin *twin, uint8_t slot, size_t *at, struct error *error);

/* Takes on the state of that object of the held emulator. The stub's lock must be held. */
bool twin_adopt(struct twin *twin, struct memory *memory, uint64_t object, struct error *error);

#endif
