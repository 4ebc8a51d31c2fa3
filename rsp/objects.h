/* What a stub tells of a process: its auxiliary vector, its program and its libraries; or of a
 * board: its memory map. */
#ifndef RSP_OBJECTS_H
#define RSP_OBJECTS_H

#include "rsp/transfer.h"

/* Starts out zeroed. */
struct rsp_objects {
    struct rsp_transfer auxv, executable, libraries, memory_map;
    struct buffer library_list; /* of struct rsp_library */
    bool has_asked_twice;       /* for the executable */
    bool has_libraries;
};

void rsp_objects_plan(struct rsp_client *client, struct rsp_batch *batch);
void rsp_objects_drop_wishes(struct rsp_objects *objects);
/* Drops what belongs to the stop. */
void rsp_objects_forget(struct rsp_objects *objects);
void rsp_objects_free(struct rsp_objects *objects);

#endif
