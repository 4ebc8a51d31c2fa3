/* What one image's debug information says of the calls that its functions make, in the GNU form and
 * that of DWARF 5. All of these are slow, and give false only when out of memory.
 *
 * A function is known by its "entry": an address in it that is the same for all of its parts. */
#ifndef UNWIND_DEBUGINFO_CALL_SITES_H
#define UNWIND_DEBUGINFO_CALL_SITES_H

#include "unwind/array.h"
#include "unwind/elf/image.h"

#define NO_FUNCTION UINT64_MAX

struct call_site {
    uint64_t pc;
    bool exact;        /* pc is the instruction's own address, rather than the next one */
    uint64_t callee;   /* an entry, or NO_FUNCTION */
    char *callee_name; /* its symbol, or NULL */
    bool is_of_twin;   /* the name may be that of the callee's twin */
};

/* The entry of the function that holds `address`, or NO_FUNCTION. */
bool call_sites_entry(struct image *image, uint64_t address, uint64_t *entry);

/* The entry of the one function that the symbol `name` means to the code at `user`, or
 * NO_FUNCTION. `user` is NO_FUNCTION for the code of another module. */
bool call_sites_resolve(struct image *image, const char *name, uint64_t user, uint64_t *entry);

/* The call that returns to `pc`; its callee is unknown if there is none. `twin` is as for
 * names_find_as(). Free `callee_name`. */
bool call_sites_returning_to(struct image *image, uint64_t pc, const char *twin,
                             struct call_site *site);

/* Fills in a zeroed vector with a function's tail calls, and tells whether those are all of them.
 * Free it with call_sites_free() whatever happens. */
bool call_sites_of_tail_calls(struct image *image, uint64_t entry, struct array *sites,
                              bool *complete);
void call_sites_free(struct array *sites);

#endif
