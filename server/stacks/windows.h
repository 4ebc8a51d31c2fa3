/* Register windows. A processor that has them keeps the newest callers' registers to itself, and
 * their save areas on the stack are stale until it runs out of windows. A kernel flushes them for a
 * debugger; an emulator does not. The caller holds the target's lock, and the target is halted. */
#ifndef SERVER_STACKS_WINDOWS_H
#define SERVER_STACKS_WINDOWS_H

#include "server/source/source.h"
#include "unwind/walk.h"

struct save_area;

/* What is known of one thread's windows at one stop. Zero is "not looked at yet". */
struct windows {
    enum {
        WINDOWS_UNSEEN,
        WINDOWS_KNOWN,     /* `areas` holds those that the stack lacks */
        WINDOWS_PLAUSIBLE, /* the stack looks as if they were flushed, which proves nothing */
        WINDOWS_HIDDEN,
    } state;
    bool needs_permission; /* rather than a thread that stands still */
    uint64_t first_area;   /* the address of the newest caller's save area */
    struct save_area *areas;
    size_t count;
};

enum window_access { WINDOWS_READ_ONLY, WINDOWS_WRITABLE, WINDOWS_IN_MOTION };

/* Looks at the windows, unless that has been done. Whatever it writes, it undoes. */
bool windows_read(struct windows *windows, struct source *source, int64_t thread,
                  enum window_access access, struct error *error);

/* As source_peek_memory(), but as if the windows had been flushed. */
enum presence windows_peek_memory(const struct windows *windows, struct source *source,
                                  uint64_t address, void *bytes, size_t size, enum memory_use use);

/* What a flush would write for one of the `count`. */
struct span windows_area(const struct windows *windows, const struct arch *arch, size_t index);

/* Marks the frames that rest on a doubtful save area, or explains an end at a hidden one. */
void windows_qualify(const struct windows *windows, const struct arch *arch, struct walk *walk);

void windows_free(struct windows *windows);

#endif
