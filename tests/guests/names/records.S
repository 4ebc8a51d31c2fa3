/* MIPS functions with and without a .pdr record, side by side. */
#define WITH_RECORD(name) .globl name; .ent name; name: .frame $sp, 32, $31; \
    .mask 0x80030000, -4; .skip 16; .end name

    .text
WITH_RECORD(before_label)
    .globl label
label:
    .skip 16
WITH_RECORD(before_gap)
    .globl gap
    .set gap, . - before_gap
    .skip 16
    .globl frameless
    .ent frameless
frameless:
    .skip 16
    .end frameless
WITH_RECORD(last)

    .section .other, "ax"
    .skip 16
