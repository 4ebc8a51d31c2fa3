/* Exception entries as systems write them, with no unwind tables. Each processor's file has
 * `_start`; `trap`, a leaf that is interrupted at `culprit`; and `entry`, which calls `handler`.
 * `vector` is the first instruction that the exception runs.
 *
 * IN_VARIABLE    the entry keeps SP in the current task, and takes its own stack from a variable
 * UNLESS_NESTED  it moves to its own stack only if it is not there yet
 * ALIGNS         it aligns the stack, and keeps no copy of SP where calls would preserve it
 * ENDLESS        there is no way back: it hangs after the call
 * JUMPS          it saves nothing and jumps to the handler, which is an ordinary function
 * NESTED         the handler traps once more
 * SMASHES=WORD   the handler overwrites what an entry with IN_VARIABLE has saved
 * SWITCHES       the handler makes another task the current one
 * INTERRUPT      an interrupt comes, rather than a fault */
#ifndef ENTRIES_H
#define ENTRIES_H

#define STACK_SIZE 4096

/* clang-format off */
#ifdef __ASSEMBLER__
.macro function name; .globl \name; .type \name, %function; \name:; .endm
.macro end_function name; .size \name, . - \name; .endm
.section .note.GNU-stack, "", %progbits
.globl culprit
.text
#endif
/* clang-format on */

#endif
