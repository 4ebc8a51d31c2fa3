/* A second thread for compressed debug sections. They all hold their units' parts in one order, so
 * while .debug_info is inflated up to a unit, it goes as far in the others. */
#ifndef UNWIND_DEBUGINFO_SCOUT_H
#define UNWIND_DEBUGINFO_SCOUT_H

#include "unwind/elf/section.h"

#include <pthread.h>

/* Starts zeroed. */
struct scout {
    struct section *sections; /* by enum debug_section */
    double share;             /* of each that it is to cover */
    bool takes_abbreviations, is_out;
    pthread_t thread;
};

/* For a reader that is about to go from one offset of .debug_info to another. It does nothing if
 * that is quick, or no thread can be had. Until scout_await(), use only .debug_info and
 * .debug_abbrev. */
void scout_send(struct scout *scout, struct section *sections, uint64_t from, uint64_t to);
void scout_await(struct scout *scout); /* takes one that is not out */

#endif
