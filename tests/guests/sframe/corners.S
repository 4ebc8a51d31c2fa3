/* The start of frames.c, and rows that a compiler seldom makes. */
#ifdef __x86_64__
#define CALL call
#define RETURN_ADDRESS rip
#define WORD 8
#else
#define CALL bl
#define RETURN_ADDRESS x30
#define WORD 0
#endif

#define BEGIN(name) .globl name; .type name, %function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

    .text
BEGIN(_start)
    .cfi_undefined RETURN_ADDRESS
    CALL main
END(_start)

/* None of this runs, so it takes no room in the file. It is linked above .sframe. */
    .section .far, "ax", %nobits

/* Row starts are unsigned, in each of their widths. */
.macro long_function name, distance
BEGIN(\name)
    .skip 4
    .cfi_def_cfa_offset WORD + 32
    .skip \distance
    .cfi_def_cfa_offset WORD + 64
    .skip 4
    .cfi_def_cfa_offset WORD
    .skip 4
END(\name)
.endm
    long_function past_127, 200
    long_function past_32767, 40000
    long_function past_65535, 66000

#ifdef FLEXIBLE
BEGIN(realigning)
    .skip 4
    .cfi_def_cfa r10, 0
    .skip 4
    .cfi_escape 0x10, 6, 2, 0x76, 0 /* rbp = [rbp] */
    .skip 4
    .cfi_escape 0x0f, 3, 0x76, 0x70, 0x06 /* CFA = [rbp - 16] */
    .skip 4
END(realigning)

BEGIN(returning_by_register)
    .skip 4
    .cfi_def_cfa_offset 0
    .cfi_register rip, rdi
    .skip 4
END(returning_by_register)
#endif

    .section .note.GNU-stack, "", %progbits
