/* What the processors' ELF supplements add to the meaning of a file. */
#ifndef UNWIND_ELF_ABI_H
#define UNWIND_ELF_ABI_H

#include <stdbool.h>
#include <stdint.h>

/* An instruction that stubs plant to stop a program. */
struct breakpoint_form {
    uint8_t size;
    uint32_t code, operand; /* the second has the bits that may be anything */
};

struct abi {
    uint16_t machine;
    uint32_t flags_mask, flags; /* the row applies where e_flags has these bits */

    uint8_t isa_mask;     /* the bits of a function's address that choose the instruction set */
    uint8_t isa_in_other; /* the bit of st_other that may say so in their place */
    /* The letters of the mapping symbols that start code, indexed by instruction set. */
    const char *mapping_letters;
    bool descriptors;   /* a function's symbol points at a word that holds the code's address */
    bool local_entries; /* st_other gives the distance to a second entry */
    bool exidx;         /* the section and segment types of the ARM EHABI are in use */
    bool packs_int64;   /* a 64-bit integer is aligned like a 32-bit one */
    bool pdr;           /* .pdr holds procedure descriptors */
    uint8_t delay_slot; /* its size, where the instruction after a call runs before the callee */
    uint32_t after_call[2];                    /* the instructions that a call may need behind it */
    const struct breakpoint_form *breakpoints; /* ends with a size of 0; may be NULL */
};

/* Never NULL: most processors add nothing. */
const struct abi *abi_find(uint16_t machine, uint32_t flags);

#endif
