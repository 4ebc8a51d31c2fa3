/* A macro chooses what lies below the processor's own frame, from the lowest address:
 *
 *   BASELINE    EXC_RETURN, r4-r11, by ARMv6-M's instructions; the handler has a name of its own
 *   FLOATING    r4-r11, EXC_RETURN, and s16-s31 if they are in use
 *   TRUSTZONE   a Secure context, psplim, EXC_RETURN, r4-r11, and s16-s31 if they are in use
 *   IN_BLOCK    nothing: all lies in the task's block, the processor's frame included */
#include <FreeRTOS.h>
#include <task.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define NAKED __attribute__((naked, used))
#define ASM(text) __asm__ volatile(".syntax unified\n" text)

#define CURRENT "ldr r2, =pxCurrentTCB\n ldr r2, [r2]\n"
#define CHOOSE "cpsid i\n bl vTaskSwitchContext\n cpsie i\n"
#define IF_FLOATING(instruction) "tst lr, #16\n it eq\n " instruction "\n"

enum { FRAME_WORDS = 8 };
#define TO_TASK 0xfffffffd

#if defined(BASELINE)
enum { WORDS = 9, LINK_AT = 0 };
#define SAVE                                                                                \
    "mrs r0, psp\n subs r0, #36\n" CURRENT "str r0, [r2]\n mov r3, lr\n stm r0!, {r3-r7}\n" \
    "mov r4, r8\n mov r5, r9\n mov r6, r10\n mov r7, r11\n stm r0!, {r4-r7}\n"
#define RESTORE                                                                             \
    CURRENT "ldr r1, [r2]\n movs r0, #20\n adds r0, r1\n ldm r0!, {r4-r7}\n"                \
            "mov r8, r4\n mov r9, r5\n mov r10, r6\n mov r11, r7\n msr psp, r0\n ldm r1!, " \
            "{r3-r7}\n bx r3\n"
#elif defined(TRUSTZONE)
enum { WORDS = 11, LINK_AT = 2 };
#define SAVE                                                                                       \
    "mrs r1, psp\n" IF_FLOATING("vstmdbeq r1!, {s16-s31}") "stmdb r1!, {r4-r11}\n"                 \
                                                           "movs r0, #0\n mrs r3, psplim\n stmdb " \
                                                           "r1!, {r0, r3, lr}\n" CURRENT           \
                                                           "str r1, [r2]\n"
#define RESTORE                                                                          \
    CURRENT "ldr r1, [r2]\n ldm r1!, {r0, r3, lr}\n msr psplim, r3\n cbz r0, 1f\n"       \
            "bl port_yield\n udf #0\n 1: mov r0, lr\n lsls r0, #29\n bpl 2f\n ldm r1!, " \
            "{r4-r11}\n" IF_FLOATING("vldmiaeq r1!, {s16-s31}") "2: msr psp, r1\n bx lr\n"
#elif defined(IN_BLOCK)
enum { WORDS = 9, LINK_AT = 8 };
#define SAVE                                                                                   \
    CURRENT "ldr r1, [r2]\n mrs r0, psp\n" IF_FLOATING(                                        \
        "vstmiaeq r1!, {s16-s31}") "stm r1!, {r4-r11, lr}\n ldm r0, {r4-r11}\n stm r1!, {r0, " \
                                   "r4-r11}\n str r1, [r2]\n"
#define RESTORE                                                                         \
    CURRENT "ldr r1, [r2]\n ldmdb r1!, {r0, r4-r11}\n msr psp, r0\n stm r0, {r4-r11}\n" \
            "ldmdb r1!, {r4-r11, lr}\n" IF_FLOATING(                                    \
                "vldmdbeq r1!, {s16-s31}") "str r1, [r2]\n bx lr\n"
#else
enum { WORDS = 9, LINK_AT = 8 };
#define SAVE                                                                                   \
    "mrs r0, psp\n" IF_FLOATING("vstmdbeq r0!, {s16-s31}") "stmdb r0!, {r4-r11, lr}\n" CURRENT \
                                                           "str r0, [r2]\n"
#define RESTORE                                                   \
    CURRENT "ldr r0, [r2]\n ldm r0!, {r4-r11, lr}\n" IF_FLOATING( \
        "vldmiaeq r0!, {s16-s31}") "msr psp, r0\n bx lr\n"
#endif

#ifndef PENDSV
#define PENDSV xPortPendSVHandler
#endif

extern volatile UBaseType_t critical_depth;

NAKED void PENDSV(void)
{
    ASM(SAVE CHOOSE RESTORE ".ltorg");
}

NAKED void vPortSVCHandler(void)
{
    ASM("bl start_ticks\n" RESTORE ".ltorg");
}

void port_mask(void)
{
    __asm__ volatile("cpsid i" ::: "memory");
}

void port_unmask(void)
{
    __asm__ volatile("cpsie i\n isb" ::: "memory");
}

void port_yield(void)
{
    REGISTER(0xe000ed04) = 1 << 28;
    __asm__ volatile("dsb\n isb" ::: "memory");
}

void xPortSysTickHandler(void)
{
    if (xTaskIncrementTick())
        port_yield();
}

static void task_has_returned(void)
{
    for (;;)
        continue;
}

static void make_frame(StackType_t *frame, TaskFunction_t function, void *argument)
{
    frame[0] = (StackType_t)argument;
    frame[5] = (StackType_t)task_has_returned;
    frame[6] = (StackType_t)function & ~1UL;
    frame[7] = 1 << 24;
}

#ifdef IN_BLOCK
static StackType_t *next_context;

void vPortStoreTaskMPUSettings(xMPU_SETTINGS *settings, const struct xMEMORY_REGION *const regions,
                               StackType_t *stack, uint32_t depth)
{
    (void)regions, (void)stack, (void)depth;
    next_context = settings->context;
}

StackType_t *pxPortInitialiseStack(StackType_t *top, TaskFunction_t function, void *argument,
                                   BaseType_t is_privileged)
{
    (void)is_privileged;
    next_context[LINK_AT] = TO_TASK;
    next_context[WORDS] = (StackType_t)(top - FRAME_WORDS);
    make_frame(next_context + WORDS + 1, function, argument);
    return next_context + WORDS + 1 + FRAME_WORDS;
}
#else
StackType_t *pxPortInitialiseStack(StackType_t *top, TaskFunction_t function, void *argument)
{
    StackType_t *context = top - FRAME_WORDS - WORDS;
    make_frame(top - FRAME_WORDS, function, argument);
    context[0] = context[1] = 0;
#ifdef TRUSTZONE
    context[1] = (StackType_t)(top - configMINIMAL_STACK_SIZE + 64); /* psplim */
#endif
    context[LINK_AT] = TO_TASK;
    return context;
}
#endif

BaseType_t xPortStartScheduler(void)
{
    REGISTER(0xe000ed20) = 0xffff0000;
    critical_depth = 0;
    __asm__ volatile("cpsie i\n svc 0");
    return 0;
}

/* From the supervisor call, so that no tick comes before the first task. */
__attribute__((used)) void start_ticks(void)
{
    REGISTER(0xe000e014) = configCPU_CLOCK_HZ / configTICK_RATE_HZ;
    REGISTER(0xe000e010) = 7;
}
