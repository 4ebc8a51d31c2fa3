/* 128 MiB of debug strings that nothing refers to. Compressed, the file is small but slow to load. */
    .section .debug_line_str, "", %progbits
    .zero 128 << 20

    .section .note.GNU-stack, "", %progbits
