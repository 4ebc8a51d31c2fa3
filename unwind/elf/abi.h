/* What the processors' ELF supplements add to the meaning of a file. */
#ifndef UNWIND_ELF_ABI_H
#define UNWIND_ELF_ABI_H

#include <stdbool.h>
#include <stdint.h>

struct abi {
    uint16_t machine;
    uint32_t flags_mask, flags; /* the row applies where e_flags has these bits */

    uint8_t isa_mask; /* the bits of a function's address that choose the instruction set */
    /* The letters of the mapping symbols that start code, indexed by instruction set. */
    const char *mapping_letters;
    bool descriptors;   /* a function's symbol points at a word that holds the code's address */
    bool local_entries; /* st_other gives the distance to a second entry */
    bool exidx;         /* the section and segment types of the ARM EHABI are in use */
    bool pdr;           /* .pdr holds procedure descriptors */
    uint8_t delay_slot; /* its size, where the instruction after a call runs before the callee */
    uint32_t after_call[2]; /* the instructions that a call may need behind it */
};

/* Never NULL: most processors add nothing. */
const struct abi *abi_find(uint16_t machine, uint32_t flags);

#endif
