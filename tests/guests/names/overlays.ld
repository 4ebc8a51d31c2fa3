ENTRY(reset_handler)

SECTIONS
{
    .text 0 : { KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.*) }
    .ARM.exidx : { *(.ARM.exidx .ARM.exidx.*) }
    overlay_area = 0x20004000;
    OVERLAY overlay_area : AT(0x2000) { .sound { *(.sound) } .picture { *(.picture) } }
    .bss 0x20000000 (NOLOAD) : AT(0x20000000) { *(.bss .bss.* COMMON) }
}
