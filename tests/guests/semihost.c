/* ARM firmware that writes to the debugger's console through semihosting, and then stops. */
#include "guest.h"

__attribute__((aligned(16))) char stack[4096];

__asm__(".globl _start; .type _start, %function\n"
        "_start: ldr sp, =stack + 4096\n"
        "        mov lr, #0\n"
        "        bl main\n"
        "        b .\n"
        ".size _start, . - _start; .ltorg");

FRAME int say(const char *text)
{
#if defined(__arm__)
    register int operation __asm__("r0") = 4; /* SYS_WRITE0 */
    register const char *argument __asm__("r1") = text;
#if defined(__thumb__)
    __asm__ volatile("svc 0xab" : "+r"(operation) : "r"(argument) : "memory", "lr");
#else
    __asm__ volatile("svc 0x123456" : "+r"(operation) : "r"(argument) : "memory", "lr");
#endif
#endif
    return text[0];
}

FRAME int done(void)
{
    return stack[0];
}

FRAME int main(void)
{
    for (int i = 0; i < 100; i++)
        say("hello\n");
    return done() + 1;
}
