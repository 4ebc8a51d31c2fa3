/* Where Linux's core files keep a thread's registers. Each processor describes its own. */
#ifndef UNWIND_CORE_LAYOUT_H
#define UNWIND_CORE_LAYOUT_H

#include "unwind/signal.h"

struct core_layout {
    uint16_t status_size;           /* of NT_PRSTATUS, in bytes */
    const struct saved_run *status; /* its registers, in cells of a word; ends with a count of 0 */
    /* Optional, where code parks general registers there: NT_FPREGSET, in cells of eight bytes. */
    const struct saved_run *floats;
    /* Optional: the size at which QEMU's dump of a machine has the registers at a 64-bit offset. */
    uint16_t padded_status_size;
};

enum { STATUS_SIGNAL_AT = 12, FLOAT_CELL_SIZE = 8 };

/* Offsets in NT_PRSTATUS. The signal has two bytes, and the thread's id four. */

static inline size_t status_thread_at(const struct arch *arch)
{
    return arch->word_size == 8 ? 32 : 24;
}

static inline size_t status_registers_at(const struct arch *arch)
{
    return arch->word_size == 8 ? 112 : 72;
}

#endif
