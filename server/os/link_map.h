/* The libraries of a process: from the stub's list, or else from the dynamic linker's own. */
#ifndef SERVER_OS_LINK_MAP_H
#define SERVER_OS_LINK_MAP_H

#include "server/modules/module.h"
#include "server/source/source.h"

#include <limits.h>

enum { LIBRARY_LIMIT = 4096 };

/* Gives false to fail the listing, with the error set. It must not wait. */
typedef bool library_visitor(void *context, const struct source_library *library,
                             struct error *error);

struct link_map {
    const struct target_module
        *program;    /* whose dynamic section leads to the list; may be closed */
    uint64_t record; /* struct r_debug, in case that does not; or 0 */
    library_visitor *visit;
    void *context;

    /* What was found. */
    size_t count;
    bool has_first; /* the list begins with a program other than that one; it is not visited */
    uint64_t first_bias, first_dynamic_address;
    char first_path[PATH_MAX];
};

/* Visits each library of each namespace, in load order. A damaged list gives those that come before
 * the damage, and an endless one gives one more than the limit. */
bool link_map_list(struct source *source, struct link_map *map, struct error *error);

/* Where a dynamic linker, or a static program, has its struct r_debug; or 0. */
bool link_map_find_record(struct source *source, const struct target_module *module,
                          uint64_t *record, struct error *error);

#endif
