/* One thread's frames, as the values of variables see them. Like a step of a walk, all of this
 * reads through the attempt's view and never waits, and a result counts only if nothing was missed.
 */
#ifndef UNWIND_DEBUGINFO_SCENE_H
#define UNWIND_DEBUGINFO_SCENE_H

#include "unwind/analysis/code.h"
#include "unwind/chain.h"
#include "unwind/debuginfo/catalog.h"
#include "unwind/register_log.h"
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
        LACK_ODD_TYPE,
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
    const struct register_log *registers; /* for each frame */
    size_t count;
    size_t gap;            /* frames have been left out before this one, unless it is 0 */
    uint64_t kernel_start; /* where the memory of a process on a machine ends, or 0 */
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
/* Whether it is a process that has this address, so that no read there can do harm. */
bool scene_is_process_at(const struct scene *scene, uint64_t address);
/* Whether it lies in a frame of the thread, or just above the last. */
bool scene_is_near_stack(const struct scene *scene, uint64_t address);

/* With no regard to which of its twins the function is. */
struct site site_of_frame(struct scene *scene, size_t index);
/* The frame that this one returns to, if that is certain. */
bool site_find_caller(const struct site *site, size_t *caller);
bool site_find_cfa(const struct site *site, uint64_t *cfa);
bool site_find_thread_local(const struct site *site, uint64_t offset, uint64_t *address);

/* What the first part of a key is about. */
enum { NOTE_SP = 1, NOTE_WRITES, NOTE_ROUTINE, NOTE_ENTRY_REGISTER, NOTE_ENTRY_PARAMETER };

/* NULL if there is none. Nothing is kept from an attempt that has missed. */
const struct scene_note *scene_recall(struct scene *scene, const uint64_t key[4]);
void scene_keep(struct scene *scene, struct scene_note note);

/* In site_registers.c. */

struct register_value {
    uint8_t bytes[BANK_REGISTER_SIZE]; /* the least significant first */
    size_t size;
    const struct register_bank *bank; /* may be NULL */
};

/* As it is in this frame, which is never as a callee has left it. */
bool site_read_register(const struct site *site, uint64_t column, const struct recipe *recipe,
                        struct register_value *value, struct lack *lack);

/* In site_frame.c. A location that is given once for a whole scope holds only while the frame is
 * complete, and LLVM's others do not follow SP and the frame pointer either. */

/* Where the prologue ends in the target, or 0 if the site is not in it. */
uint64_t site_end_of_prologue(const struct site *site);
/* Whether a register that addresses the frame has the value that it has in the function's body. */
bool site_is_settled(const struct site *site, uint8_t slot);
/* Whether nothing has had leave to overwrite this part of the stack. */
bool site_keeps_stack_at(const struct site *site, uint64_t address);
/* Whether its frame begins with room for arguments that came in registers. */
bool site_pushes_arguments(const struct site *site);
/* Whether the function has been declared with another ABI than the processor's usual one. */
bool site_has_foreign_abi(const struct site *site);
/* At a function's first instruction, the register in which the ABI passes an argument. */
bool site_find_argument(const struct site *site, const struct variable *argument, uint64_t *column);

/* In site_code.c. Compilers' locations are not always true, and the code tells some of the lies. */

/* The instructions of a frame's function, in the order of their addresses. */
struct sweep {
    struct code code;
    const struct frame *frame;
    uint64_t at, next, end; /* of the operation, of the one after it, and of the function */
    size_t budget;
    struct operation operation;
};

/* False if no symbol says where the function is. */
bool sweep_begin(struct sweep *sweep, const struct scene *scene, size_t index);
bool sweep_next(struct sweep *sweep);

/* SLOT_BIT of all that the function of a frame writes anywhere; its callees do not count. */
uint64_t scene_written_by(struct scene *scene, size_t index);
/* Whether the function may have written the register since its entry, or may yet do so. */
bool site_may_have_written(const struct site *site, uint8_t slot);
bool site_may_yet_write(const struct site *site, uint8_t slot);
/* A compiler ends a range only after all that it takes for one instruction. */
bool site_has_written_early(const struct site *site, const struct recipe *recipe, uint8_t slot);

/* Whether a gcc list has missed that the second register of a pair was written, and not the first.
 */
bool site_has_split_pair(const struct site *site, const struct recipe *recipe, uint8_t first,
                         uint8_t second);
/* Whether the frame waits for a piece of its own function, such as an epilogue, that keeps no ABI.
 */
bool site_waits_for_routine(const struct site *site);

enum home_state { HOME_UNKNOWN, HOME_EMPTY, HOME_FILLED };

/* Whether the function's first block has stored an argument in its frame. It is filled only if no
 * more of it is stored before `body`, an address in the target. */
enum home_state site_state_of_home(const struct site *site, uint64_t address, uint64_t size,
                                   uint64_t body);

#endif
