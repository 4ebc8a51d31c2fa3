/* Symbols of every kind that competes for an address. For 32-bit ARM. */
        .syntax unified
        .text

.macro  function name, binding=globl
        .\binding "\name"
        .type   "\name", %function
"\name":
.endm

.macro  whole name
        function "\name"
        nop
        .size   "\name", . - "\name"
.endm

        .arm
        function local_alias, local
        function __libc_put
        function put, weak
        nop
inside: nop
        .word   0
        .size   local_alias, 12
        .size   __libc_put, 12
        .size   put, 12

        function Default_Handler
        function NMI_Handler, weak
        nop
        .size   Default_Handler, 4
        .size   NMI_Handler, 4
        nop /* belongs to nothing */

        whole   parse.part.0.isra.1
        whole   parse.cold
        whole   main.serve
        whole   _ZN4demo5parse17h0123456789abcdefE
        whole   _ZN4demo4work17h0123456789abcdefE.llvm.123456
        whole   _ZN42_$LT$demo..Job$u20$as$u20$demo..Runner$GT$3run17h0123456789abcdefE
        whole   _RNvNtCs1234_4demo5inner4step
        whole   _ZN4demo4stepEi.constprop.0
        whole   _Znot_mangled

        .thumb
        whole   thumb_function
        .globl  thumb_label
thumb_label:
        nop
        nop
        nop
        .arm
        .globl  _start
_start: nop
        nop
        .globl  past_the_end
past_the_end:

        .data
        .globl  variable
variable:
        .word   0
