/* An object as one line of text. */
#ifndef SERVER_VALUES_SHOW_H
#define SERVER_VALUES_SHOW_H

#include "server/values/line.h"
#include "server/values/object.h"

struct source;

enum { LONGEST_STRING = 1024 };

/* What lies beyond one of these is shown as "...". */
struct show_limits {
    unsigned depth;    /* of records and arrays in each other */
    unsigned elements; /* of an array */
    unsigned string;   /* characters; at most LONGEST_STRING */
    unsigned length;   /* bytes, after which no more members or elements are begun */
};

/* For an expression. */
extern const struct show_limits show_in_full;

/* False if nothing of it can be had, and the line is then the reason. `source` only explains. */
bool show_object(struct line *line, const struct object *object, const struct show_limits *limits,
                 const struct source *source);

#endif
