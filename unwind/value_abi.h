/* What the values of variables need to know of a processor, beyond what a walk does. */
#ifndef UNWIND_VALUE_ABI_H
#define UNWIND_VALUE_ABI_H

#include "unwind/arch.h"

/* Where a float lies in a register that is wider. */
enum float_form {
    FLOAT_LOW,
    FLOAT_HIGH,      /* and so does any other narrow value */
    FLOAT_AS_DOUBLE, /* widened, in the highest eight bytes */
};

/* Like registers that a walk need not track: for floats and vectors, or the thread pointer. */
struct register_bank {
    int16_t column; /* of the first, or NO_DWARF_NUMBER */
    uint8_t count;
    uint8_t size; /* in bytes */
    /* Stubs name each by one of the `prefixes` and its number, or by its word in `names`. Either
     * may be NULL. */
    const char *prefixes, *names;
    uint8_t first_number;
    bool are_halves; /* two columns share each register, and the even one has its low half */
    enum float_form float_form;
    bool may_be_swapped; /* on a little-endian target, gcc may keep a vector's halves so, and not
                            tell */
    uint32_t preserved;  /* a bit for each that calls preserve, and that has no slot */
    /* The note of a core that holds them one after the other, or 0. */
    uint32_t note;
    uint16_t note_offset;
};

/* How the first few scalars are passed. Registers are columns. */
struct argument_registers {
    uint8_t general[8], general_count;
    uint16_t floats[8];
    uint8_t float_count;       /* 0 also where a file does not tell whether they are used */
    uint32_t hard_float_flags; /* that e_flags has if they are */
    bool floats_skip_general;
    bool have_homes_in_caller; /* whose frame has room for them */
};

/* Where the program's own thread-local variables lie. */
struct thread_block {
    const char *pointer; /* the spellings of the thread pointer; NULL if we cannot have it */
    bool is_below;       /* the block ends there */
    uint8_t gap;         /* otherwise it begins so far above, once that is aligned, */
    uint16_t bias;       /* and less this */
};

struct value_abi {
    const struct register_bank *banks; /* ends with a count of 0 */
    struct argument_registers arguments;
    uint8_t result; /* the column in which a pointer is returned */
    struct thread_block thread_block;
    uint16_t red_zone; /* the bytes below SP that nothing else overwrites in a process */
    /* A function may push arguments before its frame, and gcc's lists then miscount from the CFA.
     */
    bool pushes_arguments;
    enum { LONG_DOUBLE_QUAD, LONG_DOUBLE_X87, LONG_DOUBLE_PAIR } long_double;
};

enum { BANK_NAMES_SIZE = 48, BANK_REGISTER_SIZE = 16 };

/* The bank that has this column, or NULL; and the number in it of the stub's register. */
const struct register_bank *bank_of_column(const struct arch *arch, uint64_t column,
                                           unsigned *index);

/* The same by a register's spellings. */
const struct register_bank *bank_of_names(const struct arch *arch, const char *names,
                                          unsigned *index);

/* That register's spellings, with spaces between. */
const char *bank_register_names(const struct register_bank *bank, unsigned index,
                                char names[BANK_NAMES_SIZE]);

/* The slot that tracks the register which holds this column, or NO_SLOT. */
uint8_t bank_slot_of_column(const struct arch *arch, uint64_t column);

#endif
