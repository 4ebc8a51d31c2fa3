/* The DWARF expression machine, for call frame information and for the locations of variables. */
#ifndef UNWIND_TABLES_DWARF_EXPRESSION_H
#define UNWIND_TABLES_DWARF_EXPRESSION_H

#include "unwind/tables/dwarf/operand.h"

#include <stddef.h>

enum { EXPRESSION_STEP_LIMIT = 4096, EXPRESSION_STACK_LIMIT = 256, OBJECT_PIECE_LIMIT = 24 };

/* What only a variable's location may ask for, and what the question is about. */
enum need {
    NEED_FRAME_BASE,
    NEED_CFA,
    NEED_ADDRESS,         /* in the target, of this address in the file */
    NEED_TABLE_ENTRY,     /* with this index, in the unit's table of addresses */
    NEED_THREAD_LOCAL,    /* the address of this offset in the module's block */
    NEED_TYPE,            /* the base type at this offset in the unit */
    NEED_REGISTER,        /* this column, as the type that the answer comes with */
    NEED_ENTRY_REGISTER,  /* likewise, as it was when the function was entered */
    NEED_ENTRY_PARAMETER, /* what was passed for the parameter at this offset in the unit */
};

/* A callback that returns false keeps the reason itself. */
struct expression_host {
    void *context;
    bool (*read_register)(void *context, uint64_t column, uint64_t *value);
    bool (*read_memory)(void *context, uint64_t address, size_t size, uint64_t *value);
    uint64_t bias; /* for DW_OP_addr */
    uint8_t word_size;
    bool big_endian;

    /* Only for variables. */
    bool (*ask)(void *context, enum need need, uint64_t subject, struct operand *answer);
    uint8_t offset_size;
};

/* `cfa`, unless NULL, is pushed first. Every operation wraps at the word size. False if the
 * expression is invalid or a callback fails. */
bool expression_evaluate(const struct expression_host *host, const uint8_t *code, size_t size,
                         const uint64_t *cfa, uint64_t *value);

enum object_piece_kind {
    PIECE_ABSENT,   /* the compiler has not kept it */
    PIECE_FAILED,   /* a callback failed, or the result is not defined */
    PIECE_MEMORY,   /* at the address `number`, which came as `size` bytes */
    PIECE_REGISTER, /* in the column `number` */
    PIECE_NUMBER,   /* is `number`, of `size` bytes */
    PIECE_BYTES,    /* is the `size` bytes at `bytes`, in the target's order */
    PIECE_POINTER,  /* would point `size` bytes into the variable whose entry is at `number` */
};

#define WHOLE_OBJECT UINT64_MAX

/* Where some of an object's bits are. */
struct object_piece {
    enum object_piece_kind kind;
    uint64_t bit_count; /* or WHOLE_OBJECT */
    uint64_t bit_offset;
    uint64_t number, size;
    const uint8_t *bytes; /* borrowed from the expression */
};

/* Runs a location description, with `first` on the stack unless that is NULL. Gives the number of
 * pieces, in the object's order, or 0 if it is invalid. Those past the limit are left out. */
size_t expression_locate(const struct expression_host *host, const uint8_t *code, size_t size,
                         const uint64_t *first, struct object_piece pieces[OBJECT_PIECE_LIMIT]);

/* Whether it does no more than name a register, or give one's entry value; and then its column. */
bool expression_is_register(const uint8_t *code, size_t size, uint64_t *column);
bool expression_is_entry_value(const uint8_t *code, size_t size, uint64_t *column);

/* Whether it has the bytes that read this register, which is one above 31 and below 128. */
bool expression_mentions(const uint8_t *code, size_t size, uint8_t column);

#endif
