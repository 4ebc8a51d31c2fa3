/* An ELF core file as a source: the kernel's, gcore's or qemu-user's. It is stopped for good, and
 * bytes that it lacks are absent. */
#ifndef SERVER_SOURCE_CORE_H
#define SERVER_SOURCE_CORE_H

#include "server/source/core_file.h"
#include "server/source/source.h"

/* The owner's name of the notes that we write ourselves. */
#define CORE_OWN_NOTES "FARSTACK"

struct core_segment {
    uint64_t address, size;
    uint64_t offset, held; /* so many of its first bytes are in the file */
    bool is_executable;
    uint64_t physical;
};

struct core_note {
    uint32_t type;
    uint8_t *bytes; /* NULL if there is no such note */
    size_t size;
};

struct core_thread {
    int64_t id;
    unsigned signal; /* the target's number, or 0 */
    struct core_note status, floats, signal_info;
    struct core_note banks[2]; /* further notes with registers; their types tell which */
};

struct core {
    struct source source;
    const struct arch *arch; /* by the header alone */
    struct core_file file;
    struct core_segment *segments; /* rising */
    size_t segment_count, segment_capacity;
    size_t last_physical; /* the segment that was last read by such an address */

    struct core_thread *threads; /* by rising id, each once */
    size_t thread_count, thread_capacity;
    struct source_thread *listed; /* the same */

    struct core_note auxv, mappings;
    struct core_note *own_notes; /* in the file's order */
    size_t own_note_count, own_note_capacity;

    const char *executable; /* the paths lie in `mappings` */
    struct source_library *libraries;
    size_t library_count, library_capacity;
};

/* Reads the headers and the notes. `path` is borrowed. Call it from a task. NULL on failure;
 * otherwise source_free() frees it. Only a core with notes of our own may lack threads. */
struct core *core_open(const char *path, struct error *error);

/* Settles `source.arch`. What the user's files or options say, which may be NULL, tells the ABI
 * better than a core does. `origin` names them. */
bool core_agree_on_arch(struct core *core, const struct arch *expected, bool is_microcontroller,
                        const char *origin, struct error *error);

/* All of it, or false. */
bool core_read(struct core *core, uint64_t address, void *bytes, size_t size);
/* NULL if none holds the address. */
const struct core_segment *core_segment_at(const struct core *core, uint64_t address);

extern const struct source_methods core_methods;

/* The steps of core_open(), in core_headers.c, core_notes.c and core_mappings.c. They do not wait.
 */

bool core_read_headers(struct core *core, struct error *error);
/* `budget` is the bytes of notes that may still be looked at. */
bool core_read_notes(struct core *core, uint64_t offset, uint64_t size, uint64_t *budget,
                     struct error *error);
bool core_list_threads(struct core *core, struct error *error);
bool core_list_files(struct core *core, struct error *error);

/* In core_machine.c, for the dump of a whole machine. The last two are methods. */
void core_settle_machine(struct core *core);
enum presence core_peek_physical(struct source *source, uint64_t address, void *bytes, size_t size,
                                 bool exactly);
bool core_dumped_ram_at(struct source *source, size_t index, struct address_range *ram);

/* A warning that this part of the file makes no sense. */
void core_note_damage(struct core *core, const char *part);

/* An ELF header, and a program header, of either width. */
struct core_header {
    uint16_t type, machine, segment_size;
    uint32_t flags, segment_count;
    uint64_t segments_at, sections_at;
};
struct core_program_header {
    uint32_t type, flags;
    uint64_t offset, address, physical, file_size, size;
};
enum { LARGEST_HEADER = 64, LARGEST_PROGRAM_HEADER = 56 };
struct core_header core_parse_header(const uint8_t *bytes, uint8_t word_size, bool big_endian);
struct core_program_header core_parse_program_header(const uint8_t *bytes, const struct arch *arch);

#endif
