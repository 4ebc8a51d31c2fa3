/* Snapshots: small ELF cores with notes of our own. docs/snapshots.md defines the format, and a
 * file of any version there must open in every later release. */
#ifndef SERVER_SOURCE_SNAPSHOT_H
#define SERVER_SOURCE_SNAPSHOT_H

#include "server/source/excerpt.h"
#include "server/source/options.h"
#include "server/source/source.h"

struct core;
struct registers;

/* These numbers are in files, and never change their meaning. */
enum { SNAPSHOT_VERSION = 1, SNAPSHOT_NUMBER_SIZE = 8 };
enum {
    NOTE_HEADER = 0x46530001,
    NOTE_THREAD,
    NOTE_REGISTER,
    NOTE_MODULE,
    NOTE_OPERAND,
    NOTE_LIBRARY,
    NOTE_RAM,
    NOTE_SIGNAL,
    NOTE_PHYSICAL,
    NOTE_SYSROOT,
};
enum {
    HEADER_PROCESS = 1,
    HEADER_EMULATED_KERNEL = 2,
    HEADER_ONE_THREAD_STOPPED = 4,
    HEADER_MICROCONTROLLER = 8,
};
enum { THREAD_NAMED = 1, THREAD_WINDOWS_FLUSHED = 2 };
enum { OPERAND_BIASED = 1 };

struct snapshot_thread {
    struct source_thread thread;
    bool has_flushed_windows;
};

struct snapshot_module {
    const char *path;
    uint64_t bias, start, end; /* the last two are 0 if no file or header told them */
    struct span build_id;      /* may be empty */
};

/* What goes into one. It is all borrowed. */
struct snapshot_contents {
    const struct source *source; /* for its processor, traits, stop and declared RAM */
    const struct excerpt *excerpt;
    const struct excerpt *physical; /* may be NULL */
    uint32_t elf_flags;
    const char *executable; /* "" on a machine */
    const char *sysroot;    /* may be NULL */
    struct span auxv;
    const struct signal_info *signal; /* of the thread that stopped; may be NULL */
    const struct snapshot_thread *threads;
    const struct snapshot_module *modules;
    const struct elf_operand *operands;
    const struct source_library *libraries;
    const struct registers *interrupted; /* contexts that only GDB sees as threads */
    size_t thread_count, module_count, operand_count, library_count, interrupted_count;
};

/* Gives the file's bytes, which the caller frees; or NULL. It does not wait. */
uint8_t *snapshot_encode(const struct snapshot_contents *contents, size_t *size,
                         struct error *error);

/* Takes over a core that has notes of our own, also when it fails and gives NULL. */
struct source *snapshot_open(struct core *core, struct error *error);

/* The rest are for a source that came from there. */

/* The files that it was taken with. Borrowed. */
const struct elf_operand *snapshot_operands(const struct source *source, size_t *count);
/* The sysroot that it was taken with, or NULL. Borrowed. */
const char *snapshot_sysroot(const struct source *source);
/* As core_agree_on_arch(). The RAM that was declared holds, unless the user has declared some. */
bool snapshot_settle(struct source *source, const struct arch *expected, bool is_microcontroller,
                     const char *origin, struct error *error);

#endif
