/* SYMBOLS functions that are never called, to fill a symbol table. */
    .macro function
    .type filler_\@, %function
filler_\@:
    .long 0
    .size filler_\@, 4
    .endm

    .text
    .rept SYMBOLS
    function
    .endr

    .section .note.GNU-stack, "", %progbits
