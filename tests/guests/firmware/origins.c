/* Cortex-M firmware that comes to rest in `rest`, below a function whose return address no call
 * has left. With TASK=LINK that is a task's, which begins with this link. With SPOILT=WORD it is
 * an ordinary function's, and has been overwritten. With JUMP it is left from an earlier call. */
#include "../guest.h"

#define KEPT __attribute__((used))

enum { STACK_WORDS = 256 };

KEPT volatile unsigned parked;
KEPT __attribute__((aligned(8))) unsigned main_stack[STACK_WORDS], task_stacks[2][STACK_WORDS];
static volatile unsigned count;

FRAME KEPT void bystander(void)
{
    count++;
}

FRAME KEPT void task_is_over(void)
{
    for (;;)
        count++;
}

FRAME void rest(unsigned long *word, unsigned long return_address)
{
    while (*(volatile unsigned long *)word != return_address)
        word++;
#ifdef SPOILT
    *(volatile unsigned long *)word = (unsigned long)SPOILT;
#endif
    while (!count)
        parked = 1;
}

FRAME KEPT void work(void)
{
    unsigned long here = 0;
    rest(&here, (unsigned long)__builtin_return_address(0));
}

__attribute__((naked)) void start_task(unsigned *top, void (*task)(void), void (*link)(void))
{
    __asm__("mov sp, r0; mov lr, r2; bx r1");
}

#ifdef JUMP
__attribute__((naked, used)) void reset_handler(void)
{
    __asm__("bl nothing; b work; nothing: bx lr");
}
#else
FRAME KEPT void reset_handler(void)
{
#ifdef TASK
    start_task(task_stacks[0] + STACK_WORDS, work, TASK);
#else
    work();
#endif
}
#endif

KEPT __attribute__((section(".vectors"))) void *const vectors[2] = {main_stack + STACK_WORDS,
                                                                    reset_handler};
