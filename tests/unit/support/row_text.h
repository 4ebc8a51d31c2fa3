/* Rows as text, so that a test can state one in a line. */
#ifndef TESTS_UNIT_SUPPORT_ROW_TEXT_H
#define TESTS_UNIT_SUPPORT_ROW_TEXT_H

#include "unwind/arch.h"

/* "cfa=rsp+16 rbp=[cfa-16] rip=[cfa-8] return=rip", with the registers in the order of their slots
 * and an expression as "{7708}". Otherwise "none", or
 * ".eh_frame+24: the problem". Valid until the next call. */
const char *lookup_text(enum lookup found, const struct arch *arch, const struct row *row,
                        const struct damage *damage);

#endif
