/* Frame records, as most frame-pointer conventions lay them out. */
#ifndef UNWIND_CHAIN_H
#define UNWIND_CHAIN_H

#include "unwind/frame.h"
#include "unwind/registers.h"

/* A register that points further above SP than this is being used for something else. */
enum { FRAME_SIZE_LIMIT = 8 << 20 };

/* Offsets count in words from the frame pointer. */
struct frame_record {
    uint8_t pointer; /* its slot */
    int8_t previous, return_address, cfa;
    bool hides_sp; /* the record may lie anywhere in the frame, so `cfa` is only a lower bound */
};

/* Both give false if the register cannot be pointing at a record on this stack. */
bool chain_pointer(struct attempt *attempt, const struct frame *frame,
                   const struct registers *registers, uint8_t slot, uint64_t *pointer);
bool chain_record_row(struct attempt *attempt, const struct frame *frame,
                      const struct registers *registers, const struct frame_record *record,
                      struct row *row);

#endif
