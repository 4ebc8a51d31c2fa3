/* See entries.h. This is for x86-64 and i386. Each vector has a stub, which pushes its number and,
 * unless the processor has done so, an error code. The timer keeps the BIOS's vector, 8.
 *
 * NO_ERROR_CODE  the fault is an invalid opcode, rather than a page fault
 * COMPILED       the compiler makes the entry, in x86_compiled.c
 * USER           the program runs in ring 3, so that the processor changes stacks
 * SYSTEM_CALL    with USER and IN_VARIABLE on x86-64: it makes one, rather than a fault */
#include "entries.h"

#ifdef __x86_64__
#define WORD 8
#define R(name) %r##name
#define IRET iretq
#else
#define WORD 4
#define R(name) %e##name
#define IRET iret
#endif
#if defined(INTERRUPT)
#define NUMBER 8
#elif defined(NO_ERROR_CODE)
#define NUMBER 6
#else
#define NUMBER 14
#endif
#define VECTOR_COUNT 16
#define STUB_SIZE 16

	.section .note.boot, "a", @note /* by which QEMU loads the file, and starts it in 32-bit code */
	.balign 4
	.long 4, 4, 18
	.asciz "Xen"
	.long _start

	.data
	.balign 4096
#ifdef __x86_64__
pages:	.quad pages + 0x1007
	.balign 4096, 0
	.quad pages + 0x2007
	.balign 4096, 0
	.quad 0x87
#define CODE 0xaf
#else
pages:	.long 0x87
#define CODE 0xcf
#endif
	.balign 4096, 0
segments:
	.quad 0, CODE << 48 | 0x9a000000ffff, 0xcf92000000ffff
	.quad CODE << 48 | 0xfa000000ffff, 0xcff2000000ffff, 0x890000000067, 0
segments_pointer:
	.word . - segments - 1
	.long segments
task_state:
	.long 0, other_stack + STACK_SIZE, (8 - WORD) * 4
	.skip 92
gates_pointer:
	.word VECTOR_COUNT * 2 * WORD - 1
	.long gates, 0
	.balign 16
gates:	.skip VECTOR_COUNT * 2 * WORD

	.text
	.code32
function _start
	lgdt segments_pointer
	mov $pages, %eax
	mov %eax, %cr3
#ifdef __x86_64__
	mov $0x20, %eax
	mov %eax, %cr4
	mov $0xc0000080, %ecx
	rdmsr
	or $0x101, %eax
	wrmsr
#ifdef SYSTEM_CALL
	xor %eax, %eax
	mov $0x100008, %edx
	inc %ecx /* STAR */
	wrmsr
	mov $entry, %eax
	xor %edx, %edx
	inc %ecx /* LSTAR */
	wrmsr
#endif
#else
	mov $0x10, %eax
	mov %eax, %cr4
#endif
	mov $0x80000011, %eax
	mov %eax, %cr0
	ljmp $8, $1f
#ifdef __x86_64__
	.code64
#endif
1:	mov $16, %eax
	mov %eax, %ss
	mov $0x23, %eax
	mov %eax, %ds
	mov $stack + STACK_SIZE, %esp

	mov $gates, %edi
	mov $stubs, %eax
2:	mov %eax, %edx
#ifdef COMPILED
	cmp $vector, %eax
	jne 4f
	mov $entry, %edx
4:
#endif
	mov %edx, 4(R(di))
	movw $0x8e00, 4(R(di))
	mov %dx, (R(di))
	movw $8, 2(R(di))
	add $STUB_SIZE, %eax
	add $2 * WORD, %edi
	cmp $gates + VECTOR_COUNT * 2 * WORD, %edi
	jne 2b
	lidt gates_pointer
#ifdef USER
	mov $task_state, %eax
	mov %ax, segments + 0x2a
	shr $16, %eax
	mov %al, segments + 0x2c
	mov $0x28, %eax
	ltr %ax
	push $0x23
	push $stack + STACK_SIZE
	push $2
	push $0x1b
	push $3f
	IRET
3:
#endif
	call main
	jmp .
end_function _start

function trap
#if defined(INTERRUPT)
	mov $0xfe, %al
	out %al, $0x21
	sti
culprit:
	jmp .
#elif defined(SYSTEM_CALL)
	syscall
culprit:
#elif defined(NO_ERROR_CODE)
culprit:
	ud2
#else
	mov $0x7ad00000, %eax
culprit:
	mov %eax, (R(ax))
#endif
	ret
end_function trap

	.balign STUB_SIZE
function stubs
	.set number, 0
	.rept VECTOR_COUNT
	.balign STUB_SIZE
	.if number == NUMBER
vector:
	.endif
	.if number < 10
	push $0
	.endif
	push $number
	jmp entry
	.set number, number + 1
	.endr
end_function stubs

#ifndef COMPILED
function entry
#ifdef JUMPS
	jmp handler
#endif
	push R(ax)
	push R(cx)
	push R(dx)
#if defined(IN_VARIABLE)
	mov current_task, R(ax)
	mov R(sp), (R(ax))
	mov own_stack_top, R(sp)
#elif defined(UNLESS_NESTED)
	incl depth
	cmpl $1, depth
	jne 1f
	mov R(sp), R(ax)
	mov own_stack_top, R(sp)
	push R(ax)
1:
#elif defined(ALIGNS) && defined(ENDLESS)
	and $-32, R(sp)
#elif defined(ALIGNS)
	mov R(sp), R(ax)
	and $-32, R(sp)
	push R(ax)
#endif
	call handler
#ifdef ENDLESS
	jmp .
#elif defined(IN_VARIABLE)
	mov current_task, R(ax)
	mov (R(ax)), R(sp)
#elif defined(UNLESS_NESTED)
	decl depth
	jnz 2f
	pop R(sp)
2:
#elif defined(ALIGNS)
	pop R(sp)
#endif
	pop R(dx)
	pop R(cx)
	pop R(ax)
#ifdef SYSTEM_CALL
	sysretq
#else
	add $2 * WORD, R(sp)
	IRET
#endif
end_function entry
#endif
