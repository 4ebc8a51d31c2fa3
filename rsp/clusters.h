/* Each cluster of a QEMU machine's processors is a process to its stub, with a description and a
 * view of memory of its own. One is the main cluster, and those of another kind are hidden. Any
 * other target is a single cluster. */
#ifndef RSP_CLUSTERS_H
#define RSP_CLUSTERS_H

#include "rsp/description.h"

struct rsp_cluster {
    struct rsp_cluster *next;
    int64_t process, first_thread; /* known only where there are several */
    bool is_hidden;
    struct rsp_description description;
};

/* Starts out zeroed but for `main`, which points to `first`. */
struct rsp_clusters {
    struct rsp_cluster first;
    struct rsp_cluster *main;
    struct rsp_cluster *described; /* the one whose description is being fetched, or NULL */
    struct rsp_cluster *viewed;    /* the one that memory is peeked through; NULL for the main */
    struct buffer members;         /* which threads belong to which */
    bool may_have_more;
};

static inline bool rsp_has_clusters(const struct rsp_clusters *clusters)
{
    return clusters->first.next;
}

void rsp_clusters_free(struct rsp_clusters *clusters);

/* For the end of the opening batch, and for after it. */
void rsp_clusters_plan_next(struct rsp_client *client, struct rsp_batch *batch);
bool rsp_clusters_attach(struct rsp_client *client, struct rsp_error *error);
/* Leaves all but the main one. */
bool rsp_clusters_detach(struct rsp_client *client, struct rsp_error *error);

/* Takes in an id that the stub has given. False when out of memory. */
bool rsp_clusters_note_thread(struct rsp_client *client, int64_t process, int64_t thread);
/* The main one for a thread that is not known. */
struct rsp_cluster *rsp_cluster_of(const struct rsp_client *client, int64_t thread);

#endif
