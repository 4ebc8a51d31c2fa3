/* The numbers by which the editor names frames and lists of variables. They last for one stop, and
 * none is used again. */
#ifndef SERVER_DAP_HANDLES_H
#define SERVER_DAP_HANDLES_H

#include "server/base/error.h"
#include "unwind/arena.h"
#include "unwind/array.h"

#include <jansson.h>

enum handle_kind {
    HANDLE_FRAME,
    HANDLE_BARE_FRAME, /* one that no debug information describes */
    HANDLE_LABEL,      /* a line of the stack that is no frame */
    HANDLE_LOCALS,
    HANDLE_STATICS,
    HANDLE_REGISTERS,
    HANDLE_ARGUMENTS, /* only a parent: the editor gets them with the locals */
    HANDLE_EXPRESSION,
    HANDLE_MEMBERS,
    HANDLE_ELEMENTS,
};

/* A frame has no parent, nor has an expression that sees only globals. Members and elements are
 * the children of the value at `index` in their parent's list. */
struct handle {
    enum handle_kind kind;
    int64_t parent;
    int64_t thread;         /* of a frame */
    size_t index;           /* a frame's level */
    size_t count;           /* of members or elements */
    const char *expression; /* may be NULL */
};

/* Zero is an empty table. */
struct handles {
    struct array list;
    json_t *numbers;
    struct arena texts;
    int64_t stale; /* the last number of earlier stops */
};

/* The same handle gets the same number. 0 when out of memory. */
int64_t handles_number(struct handles *handles, struct handle handle);

/* The result moves when a handle is added. NULL if this stop has no such number. */
const struct handle *handles_find(const struct handles *handles, int64_t number);

/* For a new stop, and at the end. */
void handles_clear(struct handles *handles);

#endif
