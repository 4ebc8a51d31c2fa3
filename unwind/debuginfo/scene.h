/* One thread's frames, as the values of variables see them. Like a step of a walk, all of this
 * reads through the attempt's view and never waits, and a result counts only if nothing was missed.
 */
#ifndef UNWIND_DEBUGINFO_SCENE_H
#define UNWIND_DEBUGINFO_SCENE_H

#include "unwind/chain.h"
#include "unwind/debuginfo/catalog.h"
#include "unwind/registers.h"
#include "unwind/value_abi.h"

/* Why a value is not to be had. */
struct lack {
    enum {
        LACK_OPTIMISED,
        LACK_OVERWRITTEN, /* its register, by the functions that this frame has called */
        LACK_REGISTER,    /* the source does not give it */
        LACK_MEMORY,
        LACK_NO_FRAME, /* as in a prologue or an epilogue */
        LACK_THREAD_LOCAL,
        LACK_INVALID,
        LACK_UNDEFINED, /* its type */
        LACK_NO_VARIANT,
    } kind;
    uint64_t address; /* of memory */
};

/* Gives false. */
static inline bool lack_set(struct lack *lack, unsigned kind)
{
    *lack = (struct lack){.kind = kind};
    return false;
}

/* A module, as far as its data goes. */
struct home {
    struct image *image; /* may be NULL */
    uint64_t bias;
    bool is_program;
};

enum { SCENE_NOTE_COUNT = 127 };

/* Its owner fills in the first part, and zeroes the rest. */
struct scene {
    struct attempt *attempt;
    struct catalog *catalog;
    const struct frame *frames;
    const struct registers *registers; /* for each frame */
    size_t count;
    size_t gap; /* frames have been left out before this one, unless it is 0 */
    void *context;
    struct home (*home_of)(void *context, const struct module *module);

    /* What has been worked out: entry values, which rest on each other, and the state of frames. */
    struct scene_note {
        uint64_t key[4]; /* the first is never 0 once it is used */
        bool holds;
        uint64_t bits;
    } notes[SCENE_NOTE_COUNT];
    unsigned depth, budget; /* of the entry values that are being worked out */
};

/* A function of a frame: its own, or one that it has called and that has left by a tail call. */
struct site {
    struct scene *scene;
    size_t index;                /* of the frame */
    const struct module *module; /* of the function; may be NULL for a global */
    const struct scope *scope;   /* may be NULL */
    bool has_left;
};

/* In scene.c. */

/* Where a variable lies or a pointer leads. Constants that the source lacks come from their file.
 */
bool site_read(const struct site *site, uint64_t address, void *bytes, size_t size,
               struct lack *lack);
/* Whether it lies in a frame of the thread, or just above the last. */
bool scene_is_near_stack(const struct scene *scene, uint64_t address);

/* The frame that this one returns to, if that is certain. */
bool site_find_caller(const struct site *site, size_t *caller);
bool site_find_cfa(const struct site *site, uint64_t *cfa);
bool site_find_thread_local(const struct site *site, uint64_t offset, uint64_t *address);

/* The note with this key, and whether it is there. If not, the caller fills it in with
 * scene_keep() once it has the answer. */
const struct scene_note *scene_recall(struct scene *scene, const uint64_t key[4]);
void scene_keep(struct scene *scene, struct scene_note note);

/* In site_registers.c. */

struct register_value {
    uint8_t bytes[BANK_REGISTER_SIZE]; /* the least significant first */
    size_t size;
    enum float_form float_form;
};

/* As it is in this frame, which is never as a callee has left it. */
bool site_read_register(const struct site *site, uint64_t column, bool is_of_llvm,
                        struct register_value *value, struct lack *lack);

/* In site_frame.c. A location that is given once for a whole scope holds only while the frame is
 * complete, and LLVM's others do not follow SP and the frame pointer either. */

bool site_is_in_prologue(const struct site *site);
/* Whether a register that addresses the frame has the value that it has in the function's body. */
bool site_is_settled(const struct site *site, uint8_t slot);
/* Whether nothing has had leave to overwrite this part of the stack. */
bool site_keeps_stack_at(const struct site *site, uint64_t address);
/* At a function's first instruction, the register in which the ABI passes an argument. */
bool site_find_argument(const struct site *site, const struct variable *argument, uint64_t *column);

#endif
