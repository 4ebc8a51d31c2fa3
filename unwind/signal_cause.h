/* Which signal a frame was made for, as far as the frame itself tells. */
#ifndef UNWIND_SIGNAL_CAUSE_H
#define UNWIND_SIGNAL_CAUSE_H

#include "unwind/signal.h"

/* Values of si_code. Those between the last two tell the kind of a fault. */
enum { SENT_BY_TGKILL = -6, SENT_BY_KILL = 0, SENT_BY_KERNEL = 0x80 };

/* The start of Linux's siginfo_t. */
struct signal_info {
    uint64_t number;  /* as the target counts; 0 if a source does not know that */
    int32_t code;     /* si_code: 1 to 127 for a fault, such as SEGV_MAPERR; 0 or less if sent */
    uint64_t address; /* of a fault */
};

/* False if there are too few bytes. */
bool signal_info_parse(const struct arch *arch, struct span bytes, struct signal_info *info);
/* These take a name such as "SIGSEGV". */
bool signal_may_be_fault(const char *name);
bool signal_has_address(const struct signal_info *info, const char *name);

/* A signal frame on the stack. */
struct signal_place {
    const struct signal_frame *layout;
    uint64_t base;    /* from which the layout counts */
    uint64_t context; /* the address of the saved registers */
};

/* `cause` comes zeroed, and what is not known stays so. */
void signal_find_cause(struct attempt *attempt, const struct signal_place *place,
                       const struct registers *interrupted, struct cause *cause);

/* Sets the cause's name, as "SIGSEGV". False if no signal has that number. */
bool signal_name(const struct signal_abi *abi, uint64_t number, struct cause *cause);

#endif
