/* All that is read from a source while it has one of these. */
#ifndef SERVER_SOURCE_RECORDING_H
#define SERVER_SOURCE_RECORDING_H

#include "server/source/excerpt.h"

/* Zero is empty. Free its excerpts. */
struct recording {
    struct excerpt excerpt;
    struct excerpt physical; /* memory alone */
    bool hides_libraries;    /* the source's own list, so that the one in memory is read */
    bool lacks_memory;
    bool is_ambiguous; /* threads have seen different bytes at one address */
};

void recording_note_memory(struct recording *recording, struct span memory);
void recording_note_physical(struct recording *recording, struct span memory);
void recording_note_register(struct recording *recording, int64_t thread, const char *names,
                             struct span value);

#endif
