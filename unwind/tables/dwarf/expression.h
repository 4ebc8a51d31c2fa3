/* The DWARF expression machine, as far as call frame information may use it. */
#ifndef UNWIND_TABLES_DWARF_EXPRESSION_H
#define UNWIND_TABLES_DWARF_EXPRESSION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { EXPRESSION_STEP_LIMIT = 4096, EXPRESSION_STACK_LIMIT = 256 };

/* A callback that returns false ends the evaluation; it keeps the reason itself. */
struct expression_host {
    void *context;
    bool (*read_register)(void *context, uint64_t column, uint64_t *value);
    bool (*read_memory)(void *context, uint64_t address, size_t size, uint64_t *value);
    uint64_t bias; /* for DW_OP_addr */
    uint8_t word_size;
    bool big_endian;
};

/* `cfa`, unless NULL, is pushed first. Every operation wraps at the word size. False if the
 * expression is invalid or a callback fails. */
bool expression_evaluate(const struct expression_host *host, const uint8_t *code, size_t size,
                         const uint64_t *cfa, uint64_t *value);

/* Whether it has the bytes that read this register, which is one above 31 and below 128. */
bool expression_mentions(const uint8_t *code, size_t size, uint8_t column);

#endif
