/* What a stopped target holds: memory, registers, threads and libraries.
 *
 * A peek never waits. If it cannot answer it notes the wish and gives RSP_MISSING, and the next
 * rsp_fetch() serves all wishes together, pipelined where that is safe. A datum may need several
 * such rounds, so callers loop; each round makes progress or fails. Answers, and the pointers in
 * them, last until the target resumes. */
#ifndef RSP_STATE_H
#define RSP_STATE_H

#include "rsp/client.h"

enum rsp_datum {
    RSP_PRESENT,
    RSP_MISSING,
    RSP_UNAVAILABLE, /* the stub cannot give it */
};

/* Serves the wishes noted since the last call. After a failure they are forgotten. */
bool rsp_fetch(struct rsp_client *client, struct rsp_error *error);

/* A machine may have clusters of processors of several kinds. The rest of this file speaks of the
 * main one, which is the first until another is chosen, and of those that are like it. */
struct rsp_cluster_kind {
    const char *architecture, *core_feature; /* as described, or "" */
    bool is_hidden;
};

/* False past the last. */
bool rsp_cluster_at(const struct rsp_client *client, size_t index, struct rsp_cluster_kind *kind);
/* Call it right after connecting. It hides the other kinds, and updates the opening's stop. */
bool rsp_choose_cluster(struct rsp_client *client, size_t index, struct rsp_stop *stop,
                        struct rsp_error *error);

/* From the target description: the <architecture> text (NULL if there is none), and whether a
 * feature read so far, such as the core one, has this name. */
const char *rsp_architecture(const struct rsp_client *client);
bool rsp_has_feature(const struct rsp_client *client, const char *name);
/* Whether the stub described any registers. If not, rsp_assume_layout() must. */
bool rsp_describes_registers(const struct rsp_client *client);

/* `names` lists the `g` reply in order, as in "r0-r15:4 -:96 fps:4 cpsr:4": a name or a numbered
 * range, and the bytes of each; "-" is padding. False if it is malformed or out of memory. */
bool rsp_assume_layout(struct rsp_client *client, const char *names);

/* Addresses wrap at this many bytes; 8 until it is set. */
void rsp_set_address_size(struct rsp_client *client, unsigned size);

/* A machine's stub translates addresses as the selected processor would. This names that one, for
 * the rest of the stop. False when out of memory. */
bool rsp_read_through(struct rsp_client *client, int64_t thread);

/* Later peeks see memory as this thread's cluster does; for 0, as the main one does. */
void rsp_view_memory_as(struct rsp_client *client, int64_t thread);

/* Bytes in the target's own order. */
struct rsp_bytes {
    const uint8_t *bytes;
    size_t size;
};

/* `names` holds spellings of one register with spaces between, matched without regard to case.
 * Later parts of the target description are read only for a name that earlier ones lack. */
enum rsp_datum rsp_peek_register(struct rsp_client *client, int64_t thread, const char *names,
                                 struct rsp_bytes *value);
/* The size of the thread's `g` reply, which tells layouts apart. */
enum rsp_datum rsp_peek_register_block_size(struct rsp_client *client, int64_t thread,
                                            size_t *size);
/* The start of the siginfo_t for which this thread has stopped. */
enum rsp_datum rsp_peek_signal_info(struct rsp_client *client, int64_t thread,
                                    struct rsp_bytes *info);

enum rsp_access {
    RSP_ACCESS_DATA,  /* fetch the pages that hold it */
    RSP_ACCESS_STACK, /* and read ahead, upwards, in growing blocks, where that saves waiting */
};

/* The first and the last byte that may be read for the sake of a peek, whose own lie between. */
struct rsp_fence {
    uint64_t first, last;
};

#define RSP_NO_FENCE ((struct rsp_fence){0, UINT64_MAX})

/* All of it or nothing. Where a page fails, the bytes wanted are tried again in smaller pieces. */
enum rsp_datum rsp_peek_memory(struct rsp_client *client, uint64_t address, void *bytes,
                               size_t size, enum rsp_access access, struct rsp_fence fence);

/* A machine's RAM, by physical address. Unless it reads `exactly`, it fetches whole pages. */
enum rsp_datum rsp_peek_physical(struct rsp_client *client, uint64_t address, void *bytes,
                                 size_t size, bool exactly);
/* Lets what such reads took at the last few stops join the next fetch. Call it once a stop. */
void rsp_anticipate_physical(struct rsp_client *client);
/* Puts back the mode that such reads have set. Resuming and leaving do that too. */
bool rsp_end_physical_reads(struct rsp_client *client, struct rsp_error *error);
/* Whether an earlier client had left that mode on. */
bool rsp_was_left_physical(const struct rsp_client *client);

/* For the next peeks to ask the stub again. */
void rsp_forget_memory(struct rsp_client *client);
void rsp_registers_forget_thread(struct rsp_client *client, int64_t thread);

/* Reads exactly these bytes, once, past the cache: a read of a device's register may change it. */
bool rsp_read_device(struct rsp_client *client, uint64_t address, uint8_t *bytes, size_t size,
                     bool big_endian, bool *readable, struct rsp_error *error);

struct rsp_thread {
    int64_t id;
    const char *name; /* may be NULL */
};

/* Never RSP_UNAVAILABLE, and never empty. */
enum rsp_datum rsp_peek_threads(struct rsp_client *client, const struct rsp_thread **threads,
                                size_t *count);

struct rsp_library {
    const char *path; /* on the target */
    uint64_t bias;
    uint64_t dynamic_address;
};

/* The stub's own list, without the main program. Empty until the dynamic linker has run. */
enum rsp_datum rsp_peek_libraries(struct rsp_client *client, const struct rsp_library **libraries,
                                  size_t *count);

/* These two last as long as the client. */
enum rsp_datum rsp_peek_auxv(struct rsp_client *client, struct rsp_bytes *auxv);
enum rsp_datum rsp_peek_executable(struct rsp_client *client, const char **path);

#endif
