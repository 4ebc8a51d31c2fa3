/* A machine's memory as one of its processes sees it, with that process's modules. It is a source
 * of its own, so all that serves a process behind a stub serves this one too. */
#ifndef SERVER_OS_SPACE_H
#define SERVER_OS_SPACE_H

#include "server/modules/list.h"
#include "unwind/row_cache.h"

struct space {
    struct source source;
    struct source *machine; /* borrowed */
    struct page_table table;
    struct module_list modules; /* its `files` are the machine's */
    struct row_cache rows;
    unsigned rows_generation;
};

/* On zeroed memory. The machine and its list outlive the space. */
void space_init(struct space *space, struct source *machine, const struct module_list *modules,
                const struct operating_system *(*system_of)(const struct source *source));
void space_close(struct space *space);

#endif
