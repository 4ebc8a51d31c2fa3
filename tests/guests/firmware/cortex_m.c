/* Cortex-M firmware that faults three calls deep, and sets `parked` once its handler has come to
 * rest. Macros choose the story:
 *
 *   TASK          it runs on the process stack
 *   FLOATING      with the floating-point unit in use
 *   NESTED        the fault comes inside a supervisor call, which comes inside PendSV
 *   OTHER_TASKS   RAM also holds the frames of earlier exceptions and of other tasks
 *   IN_RAM        `second` and `third` are copied to RAM
 *   WILD=ADDRESS  the fault is a call to there; with STORE it is a store; otherwise, udf
 *   WILD_SP=...   the fault comes with sp there
 *   TWIN          the handler makes a copy of the task's stack
 *   OWN_HANDLERS  faults are not escalated to HardFault
 *   HANDLER_...   the way in which the handler is written */
#include "../guest.h"

#define REGISTER(address) (*(volatile unsigned *)(address))
#define ICSR REGISTER(0xe000ed04)
#define SHPR3 REGISTER(0xe000ed20)
#define SHCSR REGISTER(0xe000ed24)
#define CPACR REGISTER(0xe000ed88)

#define KEPT __attribute__((used))
#define NAKED __attribute__((naked, used))
#define ASM(text) __asm__ volatile(".syntax unified\n" text)
#ifdef IN_RAM
#define PLACED __attribute__((section(".ram_code"), long_call))
#else
#define PLACED
#endif

enum { STACK_WORDS = 256 };

KEPT volatile unsigned parked;
KEPT volatile unsigned task_frame; /* psp in the handler, for tests to compare with */
volatile int forever = 1;
KEPT __attribute__((aligned(8))) unsigned main_stack[STACK_WORDS], task_stacks[3][STACK_WORDS];
extern unsigned data_image[], data_start[], data_end[];

/* With --gc-sections its tables stay behind at address 0, and cover the live code. */
FRAME int discarded(volatile int *data)
{
    volatile int large[40];
    large[0] = 0;
#define TEN_TIMES(text) text text text text text text text text text text
    TEN_TIMES(TEN_TIMES(large[*data] = data[1] + large[data[2]];))
    return large[0];
}

PLACED FRAME int third(int value)
{
#ifdef FLOATING
    volatile float number = (float)value;
    number *= 1.5F;
#endif
#if defined(WILD)
    void (*volatile wild)(void) = (void (*)(void))WILD;
    wild(); /* at third.wild */
#elif defined(WILD_SP)
    __asm__ volatile("mov sp, %0\n udf #0" : : "r"(WILD_SP));
#elif defined(STORE)
    REGISTER(STORE) = (unsigned)value; /* at third.store */
#else
    ASM("udf #0"); /* at third */
#endif
    return value + forever;
}

PLACED FRAME int second(int value)
{
    return third(value + 1) + 1; /* at second */
}

FRAME int first(int value)
{
    return second(value + 1) + 1; /* at first */
}

/* Leaves sp off its 8-byte alignment, so that the processor pads the frame. */
NAKED void call_supervisor(void)
{
    ASM("push {lr}\n svc #0\n pop {pc}");
}

FRAME void svc_handler(void)
{
#ifdef NESTED
    forever += first(1); /* at svc_handler */
#endif
}

FRAME void pendsv_handler(void)
{
    call_supervisor(); /* at pendsv_handler */
    forever++;
}

FRAME void yield(void)
{
    SHPR3 = 0xc0U << 16;
    ICSR = 1U << 28;
    while (forever) /* PendSV comes somewhere here */
        ASM("isb");
}

/* Its exception frame stays behind, deep in the stack. */
FRAME KEPT int wait_deeply(void)
{
    volatile int padding[48];
    padding[0] = forever;
    call_supervisor();
    return padding[0];
}

FRAME KEPT int task(void)
{
#ifdef OTHER_TASKS
    wait_deeply();
#endif
#ifdef NESTED
    yield(); /* at task.nested */
#endif
    return first(0) + 1; /* at task */
}

/* Runs `function` on a process stack, with a null caller as an RTOS would give it. */
NAKED void start_task(unsigned *top, void *function)
{
    ASM("msr psp, r0\n movs r0, #2\n msr control, r0\n isb\n movs r0, #0\n mov lr, r0\n bx r1");
}

FRAME KEPT void other_task(void)
{
    call_supervisor();
    start_task(task_stacks[1] + STACK_WORDS, task);
}

FRAME int main(void)
{
#if defined(OTHER_TASKS)
    unsigned *unstarted = task_stacks[2] + STACK_WORDS - 8;
    unstarted[6] = (unsigned long)other_task & ~1U;
    unstarted[7] = 1U << 24;
    start_task(task_stacks[0] + STACK_WORDS, other_task);
#elif defined(TASK)
    start_task(task_stacks[1] + STACK_WORDS, task);
#endif
    return task() + 1; /* at main */
}

FRAME KEPT void reset_handler(void)
{
    for (volatile unsigned *from = data_image, *to = data_start; to < data_end;)
        *to++ = *from++;
#ifdef FLOATING
    CPACR = 0xfU << 20;
    ASM("dsb\n isb");
#endif
#ifdef OWN_HANDLERS
    SHCSR = 7U << 16;
#endif
    forever = main(); /* at reset_handler */
}

FRAME KEPT void note_fault(void)
{
    unsigned psp;
    __asm__ volatile("mrs %0, psp" : "=r"(psp));
    /* Inverted, so that the handler holds nothing that points to the frame. */
    task_frame = ~psp;
#ifdef TWIN
    for (volatile unsigned *word = task_stacks[1]; word < task_stacks[1] + STACK_WORDS; word++)
        word[STACK_WORDS] = *word;
#endif
}

FRAME KEPT void park(void)
{
    while (forever)
        parked = 1;
}

#define PARK "ldr r0, =parked\n str r0, [r0]\n b .\n .ltorg"

#if defined(HANDLER_SPINS)
NAKED void fault_handler(void)
{
    ASM(PARK);
}
#elif defined(HANDLER_SHIM)
NAKED void fault_handler(void)
{
    ASM("mrs r0, msp\n mov r1, lr\n lsls r1, #29\n bpl 1f\n mrs r0, psp\n 1: b park");
}
#elif defined(HANDLER_PUSHES)
NAKED void fault_handler(void)
{
    ASM("push {r4-r7}\n b park");
}
#elif defined(HANDLER_LOSES_LR)
NAKED void fault_handler(void)
{
    ASM("bl note_fault\n" PARK);
}
#elif defined(HANDLER_CALLS)
NAKED void fault_handler(void)
{
    ASM("bl park");
}
#elif defined(HANDLER_NORETURN)
FRAME __attribute__((noreturn)) void fault_handler(void)
{
    park();
    __builtin_unreachable();
}
#else
FRAME void fault_handler(void)
{
    note_fault();
    park();
    forever++;
}
#endif

KEPT __attribute__((section(".vectors"))) void *const vectors[16] = {
    main_stack + STACK_WORDS,
    reset_handler,
    [3] = fault_handler,
    fault_handler,
    fault_handler,
    fault_handler,
    [11] = svc_handler,
    [14] = pendsv_handler,
};
