/* A large unit of debug information that describes nothing. */
    .section .debug_abbrev, "", %progbits
1:  .byte 1, 0x11, 0, 0, 0, 0 /* DW_TAG_compile_unit, with no children or attributes */

    .section .debug_info, "", %progbits
    .long 3f - 2f
2:  .short 4
    .long 1b
    .byte 8, 1
    .zero 1300 << 10
3:

    .section .note.GNU-stack, "", %progbits
