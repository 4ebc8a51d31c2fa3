/* Linux's signal frames, told by the code of their trampolines. Each processor describes its own.
 * Offsets count in bytes from the stack pointer on arrival at the trampoline. */
#ifndef UNWIND_SIGNAL_H
#define UNWIND_SIGNAL_H

#include "unwind/boundary.h"

enum { TRAMPOLINE_UNITS = 9, LATER_INSTRUCTIONS = 2 };

struct trampoline {
    uint8_t isa;
    uint8_t unit_size; /* the code is numbers of so many bytes */
    uint8_t unit_count;
    uint32_t units[TRAMPOLINE_UNITS];
    /* Where else a thread may be stopped in it. The last is the system call. */
    struct {
        uint8_t offset;
        uint8_t popped; /* from the stack, by then */
    } later[LATER_INSTRUCTIONS];
};

/* `count` registers in consecutive slots, saved in every `step`th cell from `cell` on. */
struct saved_run {
    uint8_t slot, count, cell, step;
};

/* The saved registers: an array of cells, each with a register in its low part. */
struct signal_context {
    uint8_t cell_size;
    const struct saved_run *runs; /* ends with a count of 0 */
};

/* Where every handler gets the same frame, the siginfo in it is written only for a handler that
 * asks for it, and may otherwise be left from an earlier signal. */
enum siginfo {
    SIGINFO_NONE,
    SIGINFO_ALWAYS,
    SIGINFO_MAYBE, /* it counts only where the saved registers bear it out */
};

struct signal_frame {
    struct trampoline code;
    uint16_t context_at;
    enum {
        CONTEXT_IN_PLACE,
        CONTEXT_POINTED_TO,
        CONTEXT_AFTER_POINTER, /* which tells frames apart that share their code */
    } context_form;
    uint16_t number_at; /* the signal's number, if the frame always holds it; otherwise 0 */
    enum siginfo info;
    uint16_t info_at;
};

struct signal_abi {
    const struct signal_frame *frames; /* ends with code of no units */
    struct signal_context context;
    /* Optional: the little-endian instruction that marks where an indirect branch may land. A
     * kernel that checks such branches begins its trampolines with it. */
    uint32_t landing_pad;
    const char *names;      /* of signals 1 to 31 with spaces between; NULL for the usual ones */
    bool call_holds_number; /* a system call is told by its first byte alone */
    bool code_before_errno; /* in a siginfo */

    /* To bear out a siginfo: the slots of the signal's number in kill() and in tgkill(), that of
     * their result, and the cell that holds the address of the thread's last fault. */
    uint8_t kill_slot, tgkill_slot, result_slot, fault_cell;
    /* Whether the saved context may be that of a fault at this address. A kernel saves the address
     * of the last fault in the frame of every later signal. */
    bool (*may_be_fault)(struct attempt *attempt, uint64_t context,
                         const struct registers *interrupted, uint64_t address);
};

/* Whether the frame returns into a trampoline, or was stopped in one. It reads no stack. */
bool signal_is_trampoline(struct attempt *attempt, const struct frame *frame);

/* An emulator may be caught while it carries out a trampoline's system call, with the pc already
 * past it. This puts the pc of such a thread back on the call. */
void signal_rewind(struct attempt *attempt, struct position *stopped);

/* Whether the code at `address`, in the frame's instruction set, is a trampoline's system call. */
bool signal_is_system_call(struct attempt *attempt, const struct frame *frame, uint64_t address);

/* For such a frame: fills in `boundary`, which comes zeroed. */
void signal_cross(struct attempt *attempt, const struct position *trampoline,
                  struct boundary *boundary);

#endif
