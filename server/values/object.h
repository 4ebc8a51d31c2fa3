/* Something of a type at a location, and the ways from one to another. Each of these makes an
 * object even if that cannot be read: its location then tells why. A result counts only if the
 * attempt has missed nothing. */
#ifndef SERVER_VALUES_OBJECT_H
#define SERVER_VALUES_OBJECT_H

#include "unwind/debuginfo/location.h"

struct object {
    const struct type *type;
    uint64_t bit_offset;
    unsigned bit_count; /* 0 unless it is a bit field */
    struct location location;
};

static inline struct catalog *object_catalog(const struct object *object)
{
    return object->location.site.scene->catalog;
}

void object_of_variable(struct object *object, const struct site *site,
                        const struct variable *variable);
void object_in_memory(struct object *object, const struct site *site, const struct type *type,
                      uint64_t address);

/* Each changes the object. */
void object_fail(struct object *object, struct lack lack);
void object_to_member(struct object *object, const struct member *member);
void object_to_target(struct object *object);   /* of a pointer or a reference */
void object_to_referent(struct object *object); /* leaves all but a reference as it is */
/* `path` has dots between its names. False if there is no such member. */
bool object_to_named(struct object *object, const char *path, size_t length);
/* A record that has variants becomes the one that is there. False if that cannot be told. */
bool object_to_variant(struct object *object, struct lack *lack);

/* Of a scalar, and without its sign. */
bool object_read(const struct object *object, struct number *number, struct lack *lack);
unsigned object_bit_count(const struct object *object);
/* Whether no part of it has a place. */
bool object_is_lost(const struct object *object, struct lack *lack);
/* False unless it begins at a byte of memory. */
bool object_address(const struct object *object, uint64_t *address);
/* The members of a record; NULL for anything else, and for one that is only declared. */
const struct members *object_members(const struct object *object);
/* Of a type as the object's frame sees it, where an array may have a variable length. */
bool object_size_of(const struct object *object, const struct type *type, uint64_t *size,
                    struct lack *lack);
bool object_count_of(const struct object *object, const struct type *array, uint64_t *count,
                     struct lack *lack);

/* In sequence.c. An array, a slice, or a standard library's vector or string. */

struct sequence {
    struct object first;
    uint64_t count, stride;
    bool is_open; /* an array that does not tell its length, and has a count of 0 */
    bool is_text; /* which takes all of its elements, unless it is an array */
};

enum sequence_state { SEQUENCE_NONE, SEQUENCE_LACKING, SEQUENCE_FOUND };

enum sequence_state sequence_of(const struct object *object, struct sequence *sequence,
                                struct lack *lack);
/* What a pointer leads to, as an open one. */
bool sequence_from(const struct object *pointer, struct sequence *sequence, struct lack *lack);
void sequence_element(const struct sequence *sequence, uint64_t index, struct object *element);

#endif
