/* See entries.h. Interrupts are vectored. With SUPERVISOR all runs in that mode. */
#include "entries.h"

#ifdef SUPERVISOR
#define OWN(name) s##name
#else
#define OWN(name) m##name
#endif

	.section .text.startup
function _start
	la sp, stack + STACK_SIZE
#ifdef SUPERVISOR
	li t0, -1
	csrw pmpaddr0, t0
	csrwi pmpcfg0, 0x1f
	csrw medeleg, t0
	li t0, 1 << 11
	csrw mstatus, t0
	la t0, 1f
	csrw mepc, t0
	mret
1:
#endif
	la t0, table + 1
	csrw OWN(tvec), t0
	call main
	j .
end_function _start

	.text
function trap
#ifdef INTERRUPT
	li t0, 0x2000000 /* the CLINT */
	li t1, 1
	sw t1, 0(t0)
	csrsi mie, 8
	csrsi mstatus, 8
culprit:
	j .
#else
culprit:
	ld a0, 16(zero)
	ret
#endif
end_function trap

	.balign 64
function table
	.option push
	.option norvc
#ifdef INTERRUPT
	.rept 3; j entry; .endr
#endif
vector:
	.rept 16; j entry; .endr
	.option pop
end_function table

function entry
#ifdef JUMPS
	j handler
#endif
	addi sp, sp, -48
	sd ra, 0(sp)
	sd t0, 8(sp)
	sd t1, 16(sp)
	csrr t0, OWN(epc)
	sd t0, 24(sp)
#if defined(IN_VARIABLE)
	ld t0, current_task
	sd sp, 0(t0)
	ld sp, own_stack_top
#elif defined(UNLESS_NESTED)
	la t0, depth
	ld t1, 0(t0)
	addi t1, t1, 1
	sd t1, 0(t0)
	addi t1, t1, -1
	bnez t1, 1f
	sd sp, task, t0
	ld sp, own_stack_top
1:
#elif defined(ALIGNS)
	mv t0, sp
	andi sp, sp, -64
	addi sp, sp, -16
	sd t0, 0(sp)
#endif
	call handler
#ifdef ENDLESS
	j .
#elif defined(IN_VARIABLE)
	ld t0, current_task
	ld sp, 0(t0)
#elif defined(UNLESS_NESTED)
	la t0, depth
	ld t1, 0(t0)
	addi t1, t1, -1
	sd t1, 0(t0)
	bnez t1, 2f
	ld sp, task
2:
#elif defined(ALIGNS)
	ld sp, 0(sp)
#endif
	ld t0, 24(sp)
	csrw OWN(epc), t0
	ld t1, 16(sp)
	ld t0, 8(sp)
	ld ra, 0(sp)
	addi sp, sp, 48
	OWN(ret)
end_function entry
