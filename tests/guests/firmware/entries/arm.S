/* See entries.h. The entry moves to Supervisor mode, in which the program runs too. Aborts and
 * interrupts share it. With THUMB it is in that instruction set. With BANKED it stays in the
 * exception's mode, and the program runs in System mode. */
#include "entries.h"

	.syntax unified
	.arm
function _start
#ifdef BANKED
	cps #0x12
	ldr sp, =own_stack + STACK_SIZE
	cps #0x17
	ldr sp, =other_stack + STACK_SIZE
	cps #0x1f
#else
	cps #0x13
#endif
	ldr sp, =stack + STACK_SIZE
	ldr r0, =table
	mcr p15, 0, r0, c12, c0, 0
	bl main
	b .
end_function _start

function trap
	push {r4} /* so that SP is not aligned */
#ifdef INTERRUPT
	mov r0, #0x08000000 /* the GIC */
	mov r1, #1
	str r1, [r0]
	add r2, r0, #0x10000
	str r1, [r2]
	mov r1, #0xff
	str r1, [r2, #4]
	mov r1, #2 << 24
	str r1, [r0, #0xf00] /* an interrupt to this processor */
	cpsie i
culprit:
	b .
#define LINK_OFFSET 4
#else
	mov r0, #0xf0000000
culprit:
	ldr r0, [r0]
#define LINK_OFFSET 8
#endif
	pop {r4}
	bx lr
end_function trap

	.balign 32
function table
	b _start
	b .
	b .
	ldr pc, =entry
#ifndef INTERRUPT
vector:
#endif
	ldr pc, =entry
	b .
#ifdef INTERRUPT
vector:
#endif
	ldr pc, =entry
	b .
	.ltorg
end_function table

#ifdef THUMB
	.thumb
#endif
function entry
	sub lr, lr, #LINK_OFFSET
#ifndef BANKED
	srsdb sp!, #0x13
	cps #0x13
#endif
	push {r0-r3, r12, lr}
#if defined(IN_VARIABLE)
	ldr r0, =current_task
	ldr r0, [r0]
	str sp, [r0]
	ldr r0, =own_stack_top
	ldr sp, [r0]
#elif defined(UNLESS_NESTED)
	ldr r0, =depth
	ldr r1, [r0]
	add r2, r1, #1
	str r2, [r0]
	mov r2, sp
	ldr r0, =own_stack_top
	cmp r1, #0
	itt eq
	ldreq sp, [r0]
	pusheq {r2, r3}
#elif defined(ALIGNS) && defined(ENDLESS)
	mov r0, sp
	bic r0, r0, #7
	mov sp, r0
#elif defined(ALIGNS)
	mov r1, sp
	and r1, r1, #4
	sub sp, sp, r1
	push {r1, r2}
#endif
	bl handler
#ifdef ENDLESS
	b .
#elif defined(IN_VARIABLE)
	ldr r0, =current_task
	ldr r0, [r0]
	ldr sp, [r0]
#elif defined(UNLESS_NESTED)
	ldr r0, =depth
	ldr r1, [r0]
	subs r1, r1, #1
	str r1, [r0]
	it eq
	ldreq sp, [sp]
#elif defined(ALIGNS)
	pop {r1, r2}
	add sp, sp, r1
#endif
#ifdef BANKED
	ldm sp!, {r0-r3, r12, pc}^
#else
	pop {r0-r3, r12, lr}
	rfeia sp!
#endif
	.ltorg
end_function entry
