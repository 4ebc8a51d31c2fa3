/* What the processors' exception handlers have in common. */
#ifndef ARCH_TRAP_H
#define ARCH_TRAP_H

#include "unwind/boundary.h"

void cause_name(struct cause *cause, const char *name);
/* Adds a clause to the message, as far as there is room. */
__attribute__((format(printf, 2, 3))) void cause_add(struct cause *cause, const char *format, ...);

#endif
