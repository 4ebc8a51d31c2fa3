/* Where an object is, in a frame of a scene, and its bits. A result counts only if the attempt has
 * missed nothing. */
#ifndef UNWIND_DEBUGINFO_LOCATION_H
#define UNWIND_DEBUGINFO_LOCATION_H

#include "unwind/debuginfo/scene.h"
#include "unwind/tables/dwarf/expression.h"

struct location {
    struct site site;
    struct recipe recipe; /* that it came from, if any */
    struct lack lack;     /* of the pieces that have failed */
    uint64_t size;        /* of the whole object, where one piece is all of it; 0 if not known */
    size_t count;
    struct object_piece pieces[OBJECT_PIECE_LIMIT];
};

/* These always make a location, whose pieces may be absent. */
void location_of_variable(struct location *location, const struct site *site,
                          const struct variable *variable, uint64_t size);
void location_in_memory(struct location *location, const struct site *site, uint64_t address);

/* The number that a recipe computes, from `first` unless that is NULL. */
bool recipe_compute(const struct site *site, const struct recipe *recipe, const uint64_t *first,
                    uint64_t *number, struct lack *lack);

/* In location_bits.c. Bits count in the order of the target's memory. */

enum { NUMBER_BITS = 128 };

struct number {
    uint64_t low, high;
};

bool location_read(const struct location *location, uint64_t bit_offset, unsigned bit_count,
                   bool is_float, struct number *number, struct lack *lack);

/* The piece that holds this bit, and the bit's offset in it; or NULL. */
const struct object_piece *location_piece_at(const struct location *location, uint64_t *bit_offset);

/* In entry_values.c. The answer comes with the type that is wanted. `key` is as in a struct
 * passed_value. */
bool site_find_entry_value(const struct site *site, bool is_in_register, uint64_t key,
                           struct operand *answer);

/* For that: as recipe_compute(), as such a type. */
bool recipe_compute_as(const struct site *site, const struct recipe *recipe, struct operand *value);

#endif
