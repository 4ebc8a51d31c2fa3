/* Starts stepper.c's scenes on a Cortex-M, with the timer's interrupt running. */
#include <stdint.h>

void play(void);

static uint64_t stack[128];
static volatile unsigned ticks;
extern volatile int rounds;

static void tick(void)
{
    ticks++;
}

static void halt(void)
{
    for (;;)
        continue;
}

void reset_handler(void)
{
    volatile uint32_t *timer = (volatile uint32_t *)0xe000e010;
    rounds = 200000;
    timer[1] = 20000;
    timer[0] = 7;
    for (;;)
        play();
}

__attribute__((section(".vectors"), used)) static void *const vectors[] = {
    stack + 128, reset_handler, halt, halt, [15] = tick};

#ifdef __ARM_ARCH_6M__
/* What a small switch calls: it returns past the table of bytes that follows the call. */
__asm__(".thumb_func\n .globl __gnu_thumb1_case_uqi\n"
        "__gnu_thumb1_case_uqi:\n"
        ".syntax unified\n"
        "mov r12, r1\n mov r1, lr\n subs r1, #1\n ldrb r1, [r1, r0]\n adds r1, r1\n"
        "add lr, r1\n mov r1, r12\n bx lr");
#endif
