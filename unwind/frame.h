/* What a walk finds. */
#ifndef UNWIND_FRAME_H
#define UNWIND_FRAME_H

#include <stdbool.h>
#include <stdint.h>

struct module;

/* How a frame was found from the one before it. */
enum method {
    METHOD_REGISTERS,
    METHOD_CFI,
    METHOD_SFRAME,
    METHOD_EXIDX,
    METHOD_PDR,
    METHOD_ORC,
    METHOD_SIGNAL,
    METHOD_EXCEPTION,
    METHOD_ANALYSIS,
    METHOD_CHAIN,
    METHOD_LINK,
    METHOD_SCAN,
};

enum frame_kind { FRAME_CALL, FRAME_SIGNAL, FRAME_EXCEPTION };

/* Why a signal or an exception came. An empty text is not known. */
struct cause {
    char name[32];
    bool has_address;
    bool is_task_overflow; /* the processor has found the running task's stack at its limit */
    uint64_t address;
    char message[208];
};

struct frame {
    uint64_t pc;
    uint64_t sp;                 /* if has_sp */
    const struct module *module; /* may be NULL */
    uint8_t kind;
    uint8_t cause; /* of a boundary: its index among the walk's */
    uint8_t method;
    uint8_t isa;
    bool has_sp;
    bool exact; /* stopped at pc, rather than waiting for a call to return there */
    bool magic; /* pc is no address, but a value that tells the processor to leave a handler */
    bool guess; /* not confirmed, or resting on a frame that is not */
};

/* A call may be its function's last instruction, so a return address stands for the byte before. */
static inline uint64_t frame_lookup_address(const struct frame *frame)
{
    return frame->exact ? frame->pc : frame->pc - 1;
}

/* A frame in the same code, as if it were stopped at `pc`. */
static inline struct frame frame_stopped_at(const struct frame *frame, uint64_t pc)
{
    return (struct frame){.pc = pc, .module = frame->module, .isa = frame->isa, .exact = true};
}

enum end_reason {
    END_OUTERMOST,
    END_LIMIT,
    END_UNREADABLE,
    END_NO_UNWIND_INFO,
    END_MISSING_REGISTER,
    END_LOOP,
    END_CORRUPT,
};

struct ending {
    enum end_reason reason;
    char message[160];
    bool is_at_user_space; /* so it may go on in another space */
    uint64_t refused; /* the return address that was not believed, if that is why; otherwise 0 */
};

/* The names in the RPC interface. */
const char *method_name(enum method method);
const char *end_reason_name(enum end_reason reason);

/* Gives false, so that a step that fails can return it. */
__attribute__((format(printf, 3, 4))) bool ending_set(struct ending *end, enum end_reason reason,
                                                      const char *format, ...);

#endif
