/* QEMU loads each part where it runs. CODE and RAM come from the command line. */
ENTRY(reset_handler)

SECTIONS
{
    .text CODE : { KEEP(*(.vectors)) *(.text .text.* privileged_functions .rodata* .srodata*) }
    .ARM.exidx : { *(.ARM.exidx .ARM.exidx.*) }
    .data RAM : { *(.data .data.* privileged_data .got*) __global_pointer$ = . + 0x400; *(.sdata*) }
    .bss : { *(.sbss* .bss .bss.* COMMON) . = ALIGN(16) + 2048; main_stack_top = .; }
    story = RAM + 0x80000;
}
