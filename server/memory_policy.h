/* Which memory of a bare machine may be read. A read can change a device's state or hang a bus, and
 * a damaged stack points anywhere. A stub's own memory map is no help: probes call all that is not
 * flash RAM. */
#ifndef SERVER_MEMORY_POLICY_H
#define SERVER_MEMORY_POLICY_H

#include "rsp/state.h"
#include "unwind/arch.h"
#include "unwind/view.h"

struct module_list;

enum { LANDMARK_LIMIT = 16 };

/* Zero is a policy with no declared RAM and no images. */
struct memory_policy {
    struct address_range *ram; /* rising, and apart from each other */
    size_t ram_count;
    const struct module_list *images;   /* borrowed */
    uint64_t landmarks[LANDMARK_LIMIT]; /* where processors have lately been seen to run */
    size_t landmarks_noted;
};

struct verdict {
    const char *refusal;    /* NULL, or the end of a sentence that begins with the address */
    struct rsp_fence fence; /* the bytes around that may be read along */
    bool is_known;          /* to be memory up to the fence, so that reading ahead is safe */
};

/* Copies the ranges. False when out of memory. */
bool policy_declare_ram(struct memory_policy *policy, const struct address_range *ram,
                        size_t count);
void policy_free(struct memory_policy *policy);

/* A processor stands at `pc`, so there is code there. */
void policy_note_code(struct memory_policy *policy, uint64_t pc);

/* Whether the user or the processor's own map says that this is RAM. */
bool policy_is_ram(const struct memory_policy *policy, const struct arch *arch, uint64_t address);

/* `size` is not 0. */
struct verdict policy_judge(const struct memory_policy *policy, const struct arch *arch,
                            uint64_t address, size_t size, enum memory_use use);

/* The declared RAM, or else the images' writable segments. False past the last. */
bool policy_ram_at(const struct memory_policy *policy, const struct arch *arch, size_t index,
                   struct address_range *range);

#endif
