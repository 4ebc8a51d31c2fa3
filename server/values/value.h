/* Values as people read them. Their texts are UTF-8, but not to be trusted. */
#ifndef SERVER_VALUES_VALUE_H
#define SERVER_VALUES_VALUE_H

#include "server/os/tasks.h"
#include "unwind/arena.h"

#include <jansson.h>
#include <stdint.h>

struct shown_value {
    const char *name;        /* of a variable or a member; "[3]"; or the expression */
    const char *type;        /* NULL if it is not known */
    const char *text;        /* one bounded line, or NULL if it is unavailable */
    const char *unavailable; /* and then the reason */
    bool guess;              /* its frame is one */

    /* Only target_values() fills in the rest. */
    bool has_elements; /* the children are those of an array */
    bool has_address;
    uint32_t child_count;   /* members, elements, or what a pointer leads to */
    const char *expression; /* that gives it in the same frame; NULL if none does */
    uint64_t address;       /* where it lies; for a pointer, where it points */
};

struct value_list {
    const struct shown_value *items;
    size_t count;
};

/* Each is NULL unless it was asked for, and debug information describes the frame. */
struct frame_values {
    const struct value_list *arguments, *locals;
};

enum value_root {
    ROOT_EXPRESSION, /* a list of one */
    ROOT_ARGUMENTS,
    ROOT_LOCALS,
    ROOT_STATICS, /* what the frame's source file defines outside functions */
};

enum { VALUE_PATH_LIMIT = 64, VALUE_PAGE_LIMIT = 1000 };

/* Names a list of values for as long as the stop lasts, and may be copied. With no path it is the
 * root's list. Each step of the path goes to the children of the value with that index. */
struct value_request {
    bool has_thread; /* otherwise it is the one that stopped */
    int64_t thread;
    enum task_scope tasks; /* as in the backtrace that it goes with */
    bool has_frame;        /* otherwise an expression sees only globals */
    size_t frame;          /* counted as in a backtrace */
    enum value_root root;
    const char *expression; /* borrowed */
    uint32_t path[VALUE_PATH_LIMIT];
    size_t depth;
    size_t start, count; /* the part that is wanted; a count of 0 means VALUE_PAGE_LIMIT */
};

/* It owns all that it points to, is empty when zeroed, and is freed with its arena. */
struct value_listing {
    struct value_list values;
    struct arena arena;
};

/* Its items are zeroed. NULL if the arena fails. */
struct value_list *value_list_new(struct arena *arena, size_t count, struct shown_value **items);

/* As the RPC interface spells them. NULL and false when out of memory. `list` may be NULL. */
json_t *value_to_json(const struct shown_value *value);
bool value_list_put(json_t *object, const char *key, const struct value_list *list);

/* It borrows the texts of a server's reply. NULL for no array, or if the arena fails. */
const struct value_list *value_list_from_reply(struct arena *arena, const json_t *array);

/* It takes NULL. */
bool frame_values_are_same(const struct frame_values *one, const struct frame_values *other);
/* Goes on from `hash`, alike for those that are the same. It takes NULL. */
uint64_t frame_values_hash(uint64_t hash, const struct frame_values *values);

/* Adds them, unless they are NULL, to a frame's object. False when out of memory. */
bool frame_values_put(json_t *frame, const struct frame_values *values);
const struct frame_values *frame_values_from_reply(struct arena *arena, const json_t *frame);

#endif
