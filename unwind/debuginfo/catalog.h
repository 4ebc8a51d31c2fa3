/* What debug information says of variables and their types, as plain data.
 *
 * It is read as lazily as a target is. A question that has no answer yet is noted, gives NULL and
 * makes the attempt miss; a worker then answers all of them, and the attempt is made again. So
 * only catalog_answer() is slow. Answers last as long as the catalog, which serves one thread at a
 * time. Addresses are the files' own. */
#ifndef UNWIND_DEBUGINFO_CATALOG_H
#define UNWIND_DEBUGINFO_CATALOG_H

#include "unwind/attempt.h"
#include "unwind/elf/image.h"

struct catalog;
struct entry; /* of the debug information */

/* It borrows `attempt`. NULL when out of memory. */
struct catalog *catalog_new(struct attempt *attempt);
void catalog_free(struct catalog *catalog); /* takes NULL */

/* For a later request, with another attempt. False if a new one would serve better. */
bool catalog_resume(struct catalog *catalog, struct attempt *attempt);

bool catalog_has_questions(const struct catalog *catalog);
/* Slow. False when out of memory, and the catalog is then of no more use. */
bool catalog_answer(struct catalog *catalog);

/* A DWARF expression. One of no size says that the compiler has kept nothing. */
struct recipe {
    const uint8_t *code;
    size_t size;
    const struct entry *owner;
    uint8_t offset_size;
    bool is_single;      /* for the whole scope, rather than for a range of instructions */
    uint64_t start, end; /* of that */
    bool is_of_llvm;
    bool has_own_abi;   /* its language, so that no call is known to preserve a register */
    bool outlasts_call; /* the compiler knows that the call at hand leaves its registers alone */
};

enum type_kind {
    TYPE_UNKNOWN, /* or void */
    TYPE_INTEGER,
    TYPE_BOOLEAN,
    TYPE_CHARACTER, /* meant for text, unlike int8_t */
    TYPE_FLOAT,
    TYPE_COMPLEX,
    TYPE_ENUM,
    TYPE_POINTER,
    TYPE_REFERENCE,
    TYPE_ARRAY,
    TYPE_RECORD,
    TYPE_FUNCTION,
};

/* Typedefs and qualifiers change only its spelling. */
struct type {
    enum type_kind kind;
    uint64_t size;   /* 0 for an array */
    const char *tag; /* its own plain name, beneath typedefs; "" if it has none */
    bool is_signed, is_volatile, is_rust;
    bool is_declaration;       /* of a record that is defined elsewhere */
    const struct type *target; /* of a pointer, a reference or an array; never NULL there */
    /* Of an array: a count, or else a variable or an expression that gives it, or none of these. */
    bool has_count, bound_is_last; /* the bound is the last index, rather than the count */
    uint64_t count;
    const struct entry *bound_variable;
    struct recipe bound;

    const struct entry *entry, *definition; /* as it is spelled, and beneath typedefs */
    unsigned dimension;                     /* of `entry`, which this array begins with */
};

/* Or an enumerator, which has only a name and a value. */
struct member {
    const char *name; /* NULL if it is anonymous */
    const struct type *type;
    uint64_t bit_offset;
    unsigned bit_count;  /* 0 unless it is a bit field */
    struct recipe place; /* of a virtual base: from the record's address to its own */
    bool is_base;
    bool has_value;             /* a variant without is the one for all other values */
    uint64_t value, value_high; /* the latter is for a variant's 128 bits */
};

struct members {
    const struct member *items;
    size_t count;
    bool are_variants;                 /* of which one is there */
    const struct member *discriminant; /* tells which; NULL if there is only one */
    const struct type *parameter;      /* the first of a template; may be NULL */
};

struct variable {
    const char *name; /* NULL for a parameter that has none */
    const struct type *type;
    struct recipe location;
    struct recipe later_location; /* of a parameter, once the call at hand has returned */
    const char *symbol;           /* if other modules can see it; otherwise NULL */
    bool is_argument, is_declaration, is_artificial;
};

/* Arguments in their order, and then locals from the outermost block inwards. */
struct variables {
    const struct variable *items;
    size_t count;
    const char *function; /* with its qualifiers; may be NULL */
};

/* A function at one of its instructions. */
struct scope {
    uint64_t address; /* for which the locations hold */
    uint64_t entry;
    bool follows_abi; /* it takes its arguments as they are declared, and no hidden one */
    struct recipe frame_base;
    const struct entry *unit;
    const struct variables *levels; /* inlined calls, innermost first, then the function itself */
    size_t depth;
};

/* In type_names.c. */
const char *catalog_type_name(struct catalog *catalog, const struct type *type);

/* In types.c. */

/* Of a record or an enum. */
const struct members *catalog_members(struct catalog *catalog, const struct type *type);
/* The one that a recipe refers to, or that of the parameter that it refers to. */
const struct type *catalog_base_type(struct catalog *catalog, const struct entry *owner,
                                     uint64_t offset);

/* In variables.c. */

/* `address` and `twin` are as for names_find_as(). `return_address` is 0 unless a call is under
 * way. */
const struct scope *catalog_scope(struct catalog *catalog, struct image *image, uint64_t address,
                                  const char *twin, uint64_t return_address);
/* Where the prologue of the function at `entry` ends. */
const uint64_t *catalog_body(struct catalog *catalog, struct image *image, const struct arch *arch,
                             uint64_t entry);
/* At `address`, the variable that is `entry`; or with an `offset`, the one that it refers to so. */
const struct variable *catalog_variable(struct catalog *catalog, const struct entry *entry,
                                        uint64_t offset, uint64_t address);

/* In recipes.c: an entry of the table of addresses that a recipe's unit has. */
const uint64_t *catalog_table_entry(struct catalog *catalog, const struct entry *owner,
                                    uint64_t index);

/* In globals.c. */

struct global {
    struct variable variable;
    bool is_ambiguous; /* others have as good a claim to the name */
};

/* The variable that `name` means in `function` of `unit`. Those two may be NULL. */
const struct global *catalog_global(struct catalog *catalog, struct image *image, const char *name,
                                    const struct entry *unit, const char *function);
/* Those that the unit defines outside functions, with their qualified names. */
const struct variables *catalog_statics(struct catalog *catalog, const struct entry *unit);
/* The type itself, unless it is a declaration whose definition can be found. Never NULL. */
const struct type *catalog_definition(struct catalog *catalog, const struct type *type);
/* The first record or typedef of this name that is complete. */
const struct type *catalog_type(struct catalog *catalog, struct image *image, const char *name);

/* In data_symbols.c. */

/* The address of a variable's symbol. With `exported`, only a dynamic one counts. */
const uint64_t *catalog_symbol(struct catalog *catalog, struct image *image, const char *name,
                               bool exported);
const struct symbol *catalog_data_symbol_at(struct catalog *catalog, struct image *image,
                                            uint64_t address);

/* In passing.c. */

struct passed_value {
    bool is_in_register;
    uint64_t key; /* the column; or as catalog_parameter_key() gives it */
    struct recipe value;
};

struct passing {
    struct image *image;
    uint64_t address; /* inside the call or the jump */
    const struct passed_value *values;
    size_t count;
};

/* A call, and the tail calls by which it came to a function. */
struct way {
    const struct passing *calls;
    size_t count;
    struct recipe target; /* if it has a size, the way holds only where this gives the function */
};

/* NULL unless the function at `entry` was last entered by just one way from that return address. */
const struct way *catalog_way(struct catalog *catalog, struct image *caller,
                              uint64_t return_address, struct image *callee, uint64_t entry);
/* Of the parameter at this offset in the unit of a recipe. */
uint64_t catalog_parameter_key(const struct entry *owner, uint64_t offset);

#endif
