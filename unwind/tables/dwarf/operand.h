/* The values on the stack of the DWARF expression machine, and their arithmetic. */
#ifndef UNWIND_TABLES_DWARF_OPERAND_H
#define UNWIND_TABLES_DWARF_OPERAND_H

#include <stdbool.h>
#include <stdint.h>

enum operand_kind { OPERAND_GENERIC, OPERAND_SIGNED, OPERAND_UNSIGNED, OPERAND_FLOAT };

struct operand_type {
    uint8_t kind;
    uint8_t size; /* 1 to 8 bytes; for a float, 4 or 8 */
};

struct operand {
    uint64_t bits; /* those beyond its size are 0 */
    struct operand_type type;
};

/* Each gives false where the result is not defined. A comparison gives a `generic`. */
bool operand_unary(uint8_t opcode, struct operand *operand);
bool operand_binary(uint8_t opcode, struct operand left, struct operand right,
                    struct operand_type generic, struct operand *result);
bool operand_convert(struct operand *operand, struct operand_type type);

/* The bits of a float of 4 or 8 bytes, to and from its value. */
double float_of_bits(uint64_t bits, unsigned size);
uint64_t bits_of_float(double value, unsigned size);

#endif
