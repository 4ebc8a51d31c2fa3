/* See entries.h. This is for Book E. */
#include "entries.h"

#define SPRG0 272

function _start
	lis 1, stack + STACK_SIZE - 16@ha
	addi 1, 1, stack + STACK_SIZE - 16@l
	lis 3, vector@h
	mtspr 63, 3 /* IVPR */
	li 3, vector@l
#ifdef INTERRUPT
	mtspr 410, 3 /* IVOR10, the decrementer's */
#else
	mtspr 413, 3 /* IVOR13, the data TLB's */
#endif
	bl main
	b .
end_function _start

function trap
#ifdef INTERRUPT
	lis 3, 0x400
	mttcr 3
	li 3, 1000
	mtdec 3
	wrteei 1
culprit:
	b .
#else
	lis 3, 0x7000
culprit:
	lwz 3, 16(3)
	blr
#endif
end_function trap

	.balign 16
vector:
function entry
#ifdef JUMPS
	b handler
#endif
	mtspr SPRG0, 3
	mflr 3
	stwu 1, -48(1)
	stw 3, 8(1)
	mfspr 3, SPRG0
	stw 3, 12(1)
	stw 4, 16(1)
	mfsrr0 3
	stw 3, 20(1)
	mfsrr1 3
	stw 3, 24(1)
#if defined(IN_VARIABLE)
	lis 3, current_task@ha
	lwz 3, current_task@l(3)
	stw 1, 0(3)
	lis 3, own_stack_top@ha
	lwz 1, own_stack_top@l(3)
#elif defined(UNLESS_NESTED)
	lis 3, depth@ha
	lwz 4, depth@l(3)
	cmpwi 4, 0
	addi 4, 4, 1
	stw 4, depth@l(3)
	bne 1f
	lis 3, own_stack_top@ha
	lwz 3, own_stack_top@l(3)
	stwu 1, -16(3)
	mr 1, 3
1:
#elif defined(ALIGNS)
	mr 3, 1
	clrrwi 1, 1, 6
	stwu 3, -16(1)
#endif
	bl handler
#ifdef ENDLESS
	b .
#elif defined(IN_VARIABLE)
	lis 3, current_task@ha
	lwz 3, current_task@l(3)
	lwz 1, 0(3)
#elif defined(UNLESS_NESTED)
	lis 3, depth@ha
	lwz 4, depth@l(3)
	addic. 4, 4, -1
	stw 4, depth@l(3)
	bne 2f
	lwz 1, 0(1)
2:
#elif defined(ALIGNS)
	lwz 1, 0(1)
#endif
	lwz 3, 24(1)
	mtsrr1 3
	lwz 3, 20(1)
	mtsrr0 3
	lwz 3, 8(1)
	mtlr 3
	lwz 4, 16(1)
	lwz 3, 12(1)
	addi 1, 1, 48
	rfi
end_function entry
