/* Reads a file of a stopped target's own system, with the vFile packets. */
#ifndef RSP_FILE_H
#define RSP_FILE_H

#include "rsp/client.h"

/* Starts out zeroed. Every function gives false only if the link or memory fails. */
struct rsp_file {
    enum {
        RSP_FILE_ABSENT,     /* or it could not be read */
        RSP_FILE_NOT_SERVED, /* the stub serves no files at all */
        RSP_FILE_OPEN,
        RSP_FILE_COMPLETE,
    } state;
    bool has_descriptor;
    uint64_t descriptor;
    uint64_t stated_size, modified; /* both 0 if the stub does not tell */
    size_t piece;                   /* bytes that one reply is to carry */
    uint8_t *bytes;                 /* the caller's to free; has room for one more than `size` */
    size_t size;
};

bool rsp_file_open(struct rsp_client *client, const char *path, struct rsp_file *file,
                   struct rsp_error *error);

/* Opens, reads and closes a small file of the stub's own, such as one in /proc/self. Its bytes end
 * in a NUL, if it has any. */
bool rsp_file_read_own(struct rsp_client *client, const char *path, struct rsp_file *file,
                       struct rsp_error *error);

/* The most that can be read from an open file in so many round trips. */
uint64_t rsp_file_reach(const struct rsp_client *client, const struct rsp_file *file,
                        unsigned round_trips);

/* Whether an open file is larger than `size`. It costs a packet if the stub has not told. */
bool rsp_file_exceeds(struct rsp_client *client, const struct rsp_file *file, uint64_t size,
                      bool *exceeds, struct rsp_error *error);

/* Reads on for one round trip. */
bool rsp_file_read(struct rsp_client *client, struct rsp_file *file, struct rsp_error *error);

/* Call it whatever happened. It leaves the state and the bytes as they are. */
bool rsp_file_close(struct rsp_client *client, struct rsp_file *file, struct rsp_error *error);

#endif
