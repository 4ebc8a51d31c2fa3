/* Which memory of a bare machine may be read. A read can change a device's state or hang a bus, and
 * a damaged stack points anywhere. A stub's own memory map is no help: probes call all that is not
 * flash RAM. */
#ifndef SERVER_SOURCE_POLICY_H
#define SERVER_SOURCE_POLICY_H

#include "unwind/arch.h"
#include "unwind/view.h"

/* The first and the last byte that may be read for the sake of a peek, whose own lie between. */
struct fence {
    uint64_t first, last;
};

#define NO_FENCE ((struct fence){0, UINT64_MAX})

/* A place in the list of all that the modules' files have in memory. Starts out zeroed. */
struct known_segment {
    size_t module, next;
    struct address_range range; /* in the target */
    bool is_checked;            /* its file has been compared with the target */
    bool writable, executable;
};

enum { LANDMARK_LIMIT = 16 };

/* Zero is a policy with no declared RAM and no images. */
struct memory_policy {
    struct address_range *ram; /* rising, and apart from each other */
    size_t ram_count;
    /* May be NULL. Goes on to the next, and gives false past the last. */
    bool (*next_segment)(const void *images, const struct arch *arch, struct known_segment *known);
    const void *images;
    uint64_t landmarks[LANDMARK_LIMIT]; /* where processors have lately been seen to run */
    size_t landmarks_noted;
};

struct clearance {
    const char *refusal; /* NULL, or the end of a sentence that begins with the address */
    struct fence fence;  /* the bytes around that may be read along */
    bool is_known;       /* to be memory up to the fence, so that reading ahead is safe */
};

/* Copies the ranges. False when out of memory. */
bool policy_declare_ram(struct memory_policy *policy, const struct address_range *ram,
                        size_t count);
void policy_free(struct memory_policy *policy);

/* A processor stands at `pc`, so there is code there. */
void policy_note_code(struct memory_policy *policy, uint64_t pc);

/* Whether the user or the processor's own map says that this is RAM. */
bool policy_is_ram(const struct memory_policy *policy, const struct arch *arch, uint64_t address);

/* Where the RAM that holds this address begins, by the user or at a round address. False unless
 * policy_is_ram(). */
bool policy_ram_start(const struct memory_policy *policy, const struct arch *arch, uint64_t address,
                      uint64_t *start);

/* `size` is not 0. */
struct clearance policy_judge(const struct memory_policy *policy, const struct arch *arch,
                              uint64_t address, size_t size, enum memory_use use);

/* The declared RAM, or else the images' writable segments. False past the last. */
bool policy_ram_at(const struct memory_policy *policy, const struct arch *arch, size_t index,
                   struct address_range *range);

#endif
