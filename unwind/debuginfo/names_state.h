/* What an image keeps of its debug information, under its lock for names. */
#ifndef UNWIND_DEBUGINFO_NAMES_STATE_H
#define UNWIND_DEBUGINFO_NAMES_STATE_H

#include "unwind/debuginfo/name_index.h"
#include "unwind/debuginfo/names.h"
#include "unwind/debuginfo/units.h"

struct names_state {
    unsigned edition; /* never 0, and another if it has had to be made again */
    struct debug_info info;
    struct units units;
    struct name_index by_name;
    /* Threads, recursion and repeated samples ask for the same few addresses. */
    struct recent_names {
        uint64_t address;
        const char *twin;
        struct names names; /* with no places until it is used */
    } * recent;
    struct recent_call {
        uint64_t pc; /* 0 until it is used */
        const char *twin;
        bool found, is_of_twin;
        Dwarf_Die site;
    } * recent_calls;
    size_t recent_count; /* of each */
};

/* Slow. Calls `work` under the lock, as debug_info_run() does, with the image's symbols ready; but
 * not if the file has been rewritten. False when out of memory. */
bool names_state_run(struct image *image, void (*work)(struct names_state *state, void *context),
                     void *context);

/* In names.c. The scopes whose names names_find_as() gives. False if they have lost their addresses
 * to a twin. */
bool names_find_scopes(struct names_state *state, uint64_t address, const char *twin,
                       struct scopes *scopes);

/* In call_sites.c. The entry of the call that returns to `pc`, and where the compiler ends that
 * call; and the entry of a tail call, whose `pc` is as in a struct call_site. */
bool call_sites_find_call(struct names_state *state, uint64_t pc, const char *twin, Dwarf_Die *site,
                          uint64_t *end);
bool call_sites_find_jump(struct names_state *state, uint64_t pc, bool exact, Dwarf_Die *site);

#endif
