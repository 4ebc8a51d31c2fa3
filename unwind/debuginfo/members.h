/* A record's member by its name. */
#ifndef UNWIND_DEBUGINFO_MEMBERS_H
#define UNWIND_DEBUGINFO_MEMBERS_H

#include "unwind/debuginfo/catalog.h"

enum { MEMBER_PATH_LIMIT = 16 };

/* The anonymous members and the bases that hold it, and then itself. */
struct member_path {
    const struct member *steps[MEMBER_PATH_LIMIT];
    size_t count;
};

/* A record's own members hide those of its bases, and a base answers to its class's name. */
bool members_find(struct catalog *catalog, const struct type *record, const char *name,
                  size_t length, struct member_path *path);

#endif
