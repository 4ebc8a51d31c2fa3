/* See entries.h. With ON_SP_EL0 the program has SP_EL0 for its stack, as the tasks of an RTOS do,
 * and the entry saves the registers there. With PER_CPU a system register points to the task. */
#include "entries.h"

function _start
	ldr x0, =stack + STACK_SIZE
#ifdef ON_SP_EL0
	ldr x1, =other_stack + STACK_SIZE
	mov sp, x1
	msr spsel, #0
#endif
	mov sp, x0
	ldr x0, current_task
	msr tpidr_el1, x0
	adr x0, table
	msr vbar_el1, x0
	bl main
	b .
end_function _start

function trap
#ifdef INTERRUPT
	mov x0, #0x08000000 /* the GIC */
	mov w1, #1
	str w1, [x0]
	add x2, x0, #0x10000
	str w1, [x2]
	mov w1, #0xff
	str w1, [x2, #4]
	mov w1, #2 << 24
	str w1, [x0, #0xf00] /* an interrupt to this processor */
	msr daifclr, #2
culprit:
	b .
#else
	mov x0, #0xbad00000
culprit:
	ldr x0, [x0]
	ret
#endif
end_function trap
	.ltorg

#ifdef ON_SP_EL0
#define GROUP 0
#else
#define GROUP 0x200
#endif
#ifdef PER_CPU
#define FIND_TASK mrs x0, tpidr_el1
#else
#define FIND_TASK ldr x0, current_task
#endif
#ifdef INTERRUPT
#define KIND 0x80
#else
#define KIND 0
#endif

	.balign 2048
table:
	.skip GROUP + KIND
vector:
#ifdef ON_SP_EL0
	msr spsel, #0
#endif
	sub sp, sp, #48
	stp x0, x1, [sp]
	stp x2, x30, [sp, #16]
	b entry
	.balign 2048, 0

function entry
#ifdef JUMPS
	b handler
#endif
	mrs x0, spsr_el1
	mrs x1, elr_el1
	stp x0, x1, [sp, #32]
#if defined(IN_VARIABLE)
	FIND_TASK
	mov x1, sp
	str x1, [x0]
	ldr x1, own_stack_top
	mov sp, x1
#elif defined(UNLESS_NESTED)
	adrp x0, depth
	ldr x1, [x0, :lo12:depth]
	add x2, x1, #1
	str x2, [x0, :lo12:depth]
	cbnz x1, 1f
	ldr x1, own_stack_top
	mov x2, sp
	mov sp, x1
	str x2, [sp, #-16]!
1:
#elif defined(ALIGNS)
	mov x0, sp
	and sp, x0, #~63
	str x0, [sp, #-16]!
#endif
	bl handler
#ifdef ENDLESS
	b .
#elif defined(IN_VARIABLE)
	FIND_TASK
	ldr x1, [x0]
	mov sp, x1
#elif defined(UNLESS_NESTED)
	adrp x0, depth
	ldr x1, [x0, :lo12:depth]
	subs x1, x1, #1
	str x1, [x0, :lo12:depth]
	b.ne 2f
	ldr x1, [sp]
	mov sp, x1
2:
#elif defined(ALIGNS)
	ldr x0, [sp]
	mov sp, x0
#endif
	ldp x0, x1, [sp, #32]
	msr spsr_el1, x0
	msr elr_el1, x1
	ldp x2, x30, [sp, #16]
	ldp x0, x1, [sp]
	add sp, sp, #48
	eret
end_function entry
