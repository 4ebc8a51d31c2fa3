/* The stubs that each processor's ELF supplement lays down for calls between modules. */
#ifndef UNWIND_ELF_PLT_FORMS_H
#define UNWIND_ELF_PLT_FORMS_H

#include "unwind/elf/file.h"

struct plt_stub {
    uint64_t slot; /* the address that the stub's relocation changes; 0 for a table's header */
    uint8_t size;
    uint8_t thumb_size; /* of its own entry for Thumb callers, which comes first */
};

struct plt_site {
    struct cursor code; /* at the place in question, in the byte order of instructions */
    uint64_t address;
    uint64_t table_base; /* what a stub's base register holds */
};

struct plt_form {
    uint16_t machine;
    uint8_t alignment;
    /* False if no stub starts at the site. */
    bool (*match)(struct plt_site *site, struct plt_stub *stub);
    const char *base_section; /* whose address, plus `base_offset`, is the table base */
    uint16_t base_offset;
    uint32_t little_endian_code_flag; /* in e_flags */
    /* Where the linker puts the stubs. */
    enum { PLT_OWN_SECTIONS, PLT_BEFORE_CODE, PLT_BEFORE_LAZY_ENTRIES } place;
};

/* NULL for a processor whose stubs we do not know. */
const struct plt_form *plt_form_find(uint16_t machine);

#endif
