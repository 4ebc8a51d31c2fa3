/* keeper holds a number in a preserved register. hider saves that register where only a DWARF
 * expression can tell, through a pointer on its stack, then zeroes it and calls stop. */
#define NUMBER 111222333
#define DW_CFA_expression 0x10
#define DW_OP_deref 0x06
#define DW_OP_plus_uconst 0x23
#define DW_OP_breg(number) (0x70 + (number))

#define FUNCTION(name) .globl name; .type name, @function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

/* The register is at [[SP + 8] + 16]. */
#define SAVED_THROUGH_POINTER(column, sp) \
    .cfi_escape DW_CFA_expression, column, 5, DW_OP_breg(sp), 8, DW_OP_deref, DW_OP_plus_uconst, 16

        .lcomm hiding_place, 32
        .text

#if defined(__x86_64__)
FUNCTION(_start)
        .cfi_undefined rip
        call keeper
END(_start)

FUNCTION(keeper)
        push %r12
        .cfi_def_cfa_offset 16
        .cfi_offset r12, -16
        mov $NUMBER, %r12
        call hider
END(keeper)

FUNCTION(hider)
        sub $24, %rsp
        .cfi_def_cfa_offset 32
        lea hiding_place(%rip), %rax
        mov %rax, 8(%rsp)
        mov %r12, 16(%rax)
        SAVED_THROUGH_POINTER(12, 7)
        xor %r12, %r12
        call stop
END(hider)

FUNCTION(stop)
        push %r12
        .cfi_def_cfa_offset 16
        .cfi_offset r12, -16
        mov $7, %r12
        ud2
END(stop)

#elif defined(__powerpc__)
        .macro prologue
        stwu 1, -32(1)
        .cfi_def_cfa_offset 32
        mflr 0
        stw 0, 36(1)
        .cfi_offset lr, 4
        .endm

FUNCTION(_start)
        .cfi_undefined lr
        stwu 1, -16(1)
        bl keeper
END(_start)

FUNCTION(keeper)
        prologue
        stw 31, 28(1)
        .cfi_offset 31, -4
        lis 31, NUMBER@h
        ori 31, 31, NUMBER@l
        bl hider
END(keeper)

FUNCTION(hider)
        prologue
        lis 3, hiding_place@ha
        addi 3, 3, hiding_place@l
        stw 3, 8(1)
        stw 31, 16(3)
        SAVED_THROUGH_POINTER(31, 1)
        li 31, 0
        bl stop
END(hider)

FUNCTION(stop)
        prologue
        stw 31, 28(1)
        .cfi_offset 31, -4
        li 31, 7
        .long 0
END(stop)
#endif

        .section .note.GNU-stack, "", @progbits
