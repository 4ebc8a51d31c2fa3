/* Decoded instructions as text, so that a test can state one in a line. */
#ifndef TESTS_UNIT_SUPPORT_INSTRUCTION_TEXT_H
#define TESTS_UNIT_SUPPORT_INSTRUCTION_TEXT_H

#include "unwind/analysis/instruction.h"

enum { DECODED_ADDRESS = 0x1000 };

/* The effects, the clobbers and the flow, with "; " between, or else "nothing":
 *
 *     sp=sp-16  r0=r1-r2  r0=r1&-8  r0=r1|4  r0=r1<<2  r0=[sp+8]:4  [sp+8]:4=lr  [sp]:1=?
 *     compare sp,r12  clobber r0,r1  padding  stop
 *     jump 0x1010  call 0x1010  call indirect  return  tail call  switch  indirect  trap return
 *
 * SCRATCH_SLOT is "tmp", and constants beyond 16 bits are in hex. "if: " leads a conditional
 * instruction. Where they are not as usual, "link r5", "isa 1", "delay", "delay if taken" and
 * "state 0x18" follow. `isa` is the one that it was decoded in. Valid until the next call. */
const char *instruction_text(const struct arch *arch, uint8_t isa,
                             const struct instruction *instruction);

/* Decodes `hex` at DECODED_ADDRESS. Each word of it is a number of up to 8 bytes, laid down in the
 * target's byte order: "9421fff0", "f8df e004", "48 89 e5". If the instruction's size is not that
 * of `hex`, the text ends with "size N". */
const char *decoded_text(const struct arch *arch, uint8_t isa, uint8_t state, const char *hex);

#endif
