/* The libraries of a process: from the stub's list, or else from the dynamic linker's own. */
#ifndef SERVER_MODULES_LINK_MAP_H
#define SERVER_MODULES_LINK_MAP_H

#include "server/modules/module.h"
#include "server/stub.h"

enum { LIBRARY_LIMIT = 4096 };

/* Gives false to fail the listing, with the error set. It must not wait. */
typedef bool library_visitor(void *context, const struct rsp_library *library, struct error *error);

/* Visits each library in load order. A damaged list gives those that come before the damage,
 * and an endless one gives one more than the limit. */
bool link_map_list(struct stub *stub, const struct target_module *program, library_visitor *visit,
                   void *context, struct error *error);

#endif
