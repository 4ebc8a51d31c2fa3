/* FLASH and RAM come from the command line. */
ENTRY(reset_handler)

SECTIONS
{
    .text FLASH : { KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.*) }
    .ARM.exidx : { *(.ARM.exidx .ARM.exidx.*) }
    data_image = ALIGN(4);
    .data RAM : AT(data_image) { data_start = .; *(.ram_code .data .data.*) data_end = ALIGN(4); }
    .bss : { *(.bss .bss.* COMMON) }
}
