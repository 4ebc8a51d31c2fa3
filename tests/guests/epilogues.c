/* ARM epilogues in which the next instructions alone do not tell how much has been done. */
#include "guest.h"

#ifdef __thumb__
#define FUNCTION(name) ".text; .syntax unified; .thumb_func; .type " name ", %function\n" name ":"
#else
#define FUNCTION(name) ".text; .syntax unified; .type " name ", %function\n" name ":"
#endif

#ifdef __arm__
/* clang-format off */
__asm__(FUNCTION("leaves_if_zero")
        "push {r4, lr}\n"
        "sub sp, #16\n"
        "cmp r0, #0\n"
        "ittt eq\n"
        "addeq sp, #16\n"
        "popeq {r4, lr}\n"
        "bxeq lr\n"
        "add sp, #16\n"
        "pop {r4, pc}\n"
        ".size leaves_if_zero, . - leaves_if_zero\n"
#ifdef __thumb__
        FUNCTION("leaves_through_r1") /* as a variadic function of Thumb-1 does */
        "sub sp, #8\n"
        "push {r4, lr}\n"
        "blx r0\n"
        "pop {r4}\n"
        "pop {r1}\n"
        "add sp, #8\n"
        "bx r1\n"
        ".size leaves_through_r1, . - leaves_through_r1\n"
#endif
);
/* clang-format on */
#endif

void leaves_if_zero(int value);
void leaves_through_r1(void (*callback)(void));

volatile int sink;

FRAME void callback(void)
{
    sink++;
}

FRAME void caller(void)
{
    leaves_if_zero(0);
    leaves_if_zero(1);
#ifdef __thumb__
    leaves_through_r1(callback);
#endif
    sink++;
}

int main(void)
{
    caller();
    return 0 * sink;
}
