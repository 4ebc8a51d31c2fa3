ENTRY(reset)
SECTIONS {
    .text 0 : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
    .note.gnu.build-id : { *(.note.gnu.build-id) }
    .data 0x20000000 : { *(.data*) }
    .bss : { *(.bss*) }
    _end = .;
}
