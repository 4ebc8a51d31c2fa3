/* Keeps breakpoints out of a process's children.
 *
 * From the first breakpoint on, the stub reports each fork and holds the child. We take the
 * breakpoints out of its copy, and let it go. The child of a vfork shares its parent's memory, so
 * there they stay out until it has called exec or ended. */
#ifndef RSP_CHILDREN_H
#define RSP_CHILDREN_H

#include "rsp/client.h"
#include "unwind/buffer.h"

/* Starts out zeroed. */
struct rsp_children {
    struct buffer held; /* of struct rsp_child */
    unsigned borrowers; /* children that have been let go, and still share the memory */
    bool lifts_points;  /* for their sake, no software breakpoint is in the process */
    bool adopts_others; /* the stub's other processes are forks that a killed client left */
    int64_t parent;     /* the process's id, once it has been needed */
};

/* Call it before a breakpoint or a watchpoint is set. */
bool rsp_children_watch(struct rsp_client *client, struct rsp_error *error);
bool rsp_children_are_watched(const struct rsp_client *client);

/* Whether a stop reply tells of a fork, a vfork, or the end of a vfork. */
bool rsp_tells_of_child(const char *reply);
bool rsp_field_tells_of_child(const char *field);
/* Takes in any stop reply, once. These two send nothing, and fail only for lack of memory. */
bool rsp_children_note(struct rsp_client *client, const char *reply, struct rsp_error *error);
bool rsp_children_adopt(struct rsp_client *client, int64_t process, int64_t thread,
                        struct rsp_error *error);

/* Lets the children go that the stub holds. `*vforker` is a thread whose child now runs in the
 * process's memory, or 0. */
bool rsp_children_release(struct rsp_client *client, int64_t *vforker, struct rsp_error *error);

/* In stuck_vfork.c. Ahead of the first `?`, where a client was killed with breakpoints in. */
bool rsp_end_stuck_vforks(struct rsp_client *client, struct rsp_error *error);

#endif
