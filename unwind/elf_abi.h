/* What a processor's supplements add to ELF and to the formats inside it. */
#ifndef UNWIND_ELF_ABI_H
#define UNWIND_ELF_ABI_H

#include "unwind/cursor.h"

/* An instruction that stubs plant to stop a program. */
struct breakpoint_form {
    uint8_t size;
    uint32_t code, operand; /* the second has the bits that may be anything */
};

/* A relocation that debug information or an unwind table uses. */
struct relocation_form {
    uint32_t type;
    uint8_t size;
    bool is_relative;
};

struct plt_stub {
    uint64_t slot; /* the address that the stub's relocation changes; 0 for a table's header */
    uint8_t size;
    uint8_t other_entry_size; /* of an entry for the second instruction set, which comes first */
};

struct plt_site {
    struct cursor code; /* at the place in question, in the byte order of instructions */
    uint64_t address;
    uint64_t table_base; /* what a stub's base register holds */
};

/* The stubs for calls between modules. */
struct plt_form {
    /* False if no stub starts at the site. NULL if their shape is not known. */
    bool (*match)(struct plt_site *site, struct plt_stub *stub);
    uint8_t alignment;
    const char *base_section; /* whose address, plus `base_offset`, is the table base */
    uint16_t base_offset;
    uint32_t little_endian_code_flag; /* in e_flags */
    /* Where the linker puts the stubs. */
    enum { PLT_OWN_SECTIONS, PLT_BEFORE_CODE, PLT_BEFORE_LAZY_ENTRIES } place;
    /* A section of further stubs, each of which is the value of an undefined symbol. */
    const char *lazy_section;
    uint8_t lazy_size;
};

/* Registers are DWARF numbers. */
struct sframe_abi {
    uint8_t big_endian_id, little_endian_id; /* 0 for none */
    uint8_t sp, fp, ra;
    uint8_t cfa_scale, cfa_addend;
    bool odd_words_are_registers; /* before version 3, which has flexible rows for that */
};

/* All zeroes add nothing. */
struct elf_abi {
    /* It applies where e_flags has these bits, and `otherwise` elsewhere. */
    uint32_t flags_mask, flags;
    const struct elf_abi *otherwise;

    uint8_t isa_mask;     /* the bits of a function's address that choose the instruction set */
    uint8_t isa_in_other; /* the bit of st_other that may say so in their place */
    /* The letters of the mapping symbols that start code, indexed by instruction set. */
    const char *mapping_letters;
    bool descriptors; /* a function's symbol points at a word that holds the code's address */
    uint8_t (*local_entry)(uint8_t other); /* the distance to a second entry, from st_other */
    uint32_t exidx_type;                   /* of the section and the segment with that index */
    bool packs_int64;                      /* a 64-bit integer is aligned like a 32-bit one */
    bool pdr;                              /* .pdr holds procedure descriptors */
    uint8_t delay_slot; /* its size, where the instruction after a call runs before the callee */
    uint32_t after_call[2];                    /* the instructions that a call may need behind it */
    const struct breakpoint_form *breakpoints; /* ends with a size of 0 */
    const struct relocation_form *relocations; /* likewise */
    struct plt_form plt;
    struct sframe_abi sframe;

    /* The section of build attributes, and whether they are those of a microcontroller. */
    const char *attributes_section;
    bool (*names_microcontroller)(struct cursor attributes);
};

#endif
