/* The target description: which registers there are, their numbers, and their places in `g`. */
#ifndef RSP_DESCRIPTION_H
#define RSP_DESCRIPTION_H

#include "rsp/transfer.h"

enum { RSP_REGISTER_SIZE_LIMIT = 1 << 16, RSP_ENTRY_LIMIT = 1 << 15 };

/* Registers, features and includes form one list, in the order of the documents. */
struct rsp_entry {
    struct rsp_entry *next;
    enum rsp_entry_kind { RSP_ENTRY_REGISTER, RSP_ENTRY_FEATURE, RSP_ENTRY_INCLUDE } kind;
    const char *name;
    bool has_number, has_offset;
    uint64_t number;
    size_t offset; /* in the `g` reply */
    size_t size;
};

/* Starts out zeroed. */
struct rsp_description {
    const char *architecture;
    struct rsp_entry *entries;
    /* The first include that has not been read. Numbers run on from file to file, so nothing after
     * it can be used yet. */
    struct rsp_entry *unread;
    struct rsp_entry root;
    size_t entry_count, file_count;
    uint64_t next_number;
    bool has_registers;
    bool laid_out;
    struct rsp_transfer transfer;
};

struct rsp_cluster;

void rsp_description_begin(struct rsp_description *description);
/* Wishes for more, and gives true, until there is enough to lay out `g`. */
bool rsp_description_wish_core(struct rsp_client *client, struct rsp_cluster *cluster);
void rsp_description_plan(struct rsp_client *client, struct rsp_batch *batch);
void rsp_description_drop_wishes(struct rsp_client *client);
/* Gives the registers read so far their places in `g`. False when out of memory. */
bool rsp_description_lay_out(struct rsp_description *description);
void rsp_description_free(struct rsp_description *description);

/* Links a new entry in at `**place`, and moves the place behind it. NULL when out of memory. */
struct rsp_entry *rsp_description_insert(struct rsp_client *client, struct rsp_entry ***place,
                                         enum rsp_entry_kind kind, const char *name);

/* `names` is as for rsp_peek_register(). */
enum rsp_datum rsp_description_find(struct rsp_client *client, int64_t thread, const char *names,
                                    const struct rsp_entry **found);

#endif
