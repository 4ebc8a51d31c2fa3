#include "server/source/recording.h"

#include <string.h>

void recording_note_memory(struct recording *recording, struct span memory)
{
    uint8_t earlier[64];
    size_t held = excerpt_read(&recording->excerpt, memory.address, earlier,
                               memory.size < sizeof earlier ? memory.size : sizeof earlier);
    recording->is_ambiguous |= held > 0 && memcmp(earlier, memory.bytes, held) != 0;
    recording->lacks_memory |= !excerpt_add_memory(&recording->excerpt, memory);
}

void recording_note_physical(struct recording *recording, struct span memory)
{
    recording->lacks_memory |= !excerpt_add_memory(&recording->physical, memory);
}

void recording_note_register(struct recording *recording, int64_t thread, const char *names,
                             struct span value)
{
    recording->lacks_memory |= !excerpt_add_register(&recording->excerpt, thread, names, value);
}
