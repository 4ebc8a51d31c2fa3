/* The DW_EH_PE pointer encodings of the Linux Standard Base. */
#ifndef UNWIND_TABLES_DWARF_POINTER_H
#define UNWIND_TABLES_DWARF_POINTER_H

#include "unwind/cursor.h"

/* The part of an encoding that says how the value is stored, rather than what it counts from. */
enum { POINTER_FORMAT_MASK = 0x0f };

struct pointer_bases {
    uint64_t section; /* the address of the cursor's offset 0 */
    uint64_t text, data, function;
    uint8_t size; /* of an address */
};

/* The size of every value in this encoding, or 0 if it varies or the encoding is unknown. */
size_t pointer_fixed_size(uint8_t encoding, uint8_t address_size);

/* Wraps at the address size. An encoding that is unknown, omitted or indirect fails the cursor. */
uint64_t pointer_read(struct cursor *cursor, uint8_t encoding, const struct pointer_bases *bases);

#endif
