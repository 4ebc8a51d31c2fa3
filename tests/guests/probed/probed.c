/* Cortex-M3 firmware for the tests of stubs. One task sleeps while the other counts for ever, and
 * both are listed in variables that a debug server takes for those of FreeRTOS. With FAULTS the
 * second task writes to a hole in memory, and the handler does the counting. */
#include "../guest.h"

enum { STACK_WORDS = 256 };

struct item {
    unsigned value;
    struct item *next, *previous;
    struct task *owner;
    struct list *container;
};

struct list {
    unsigned count, index, end_value;
    struct item *first, *last;
};

struct task {
    unsigned *saved_sp;
    struct item item;
    unsigned unused[7];
    char name[16];
};

struct task counter_task = {.item.owner = &counter_task, .name = "counter"};
struct task sleeper_task = {.item.owner = &sleeper_task, .name = "sleeper"};
struct task *pxCurrentTCB = &counter_task;
struct list pxReadyTasksLists[1] = {{.count = 1, .last = &counter_task.item}};
struct list xDelayedTaskList1 = {.count = 1, .last = &sleeper_task.item};
struct list xDelayedTaskList2, xPendingReadyList;
struct list *pxDelayedTaskList = &xDelayedTaskList1;
struct list *pxOverflowDelayedTaskList = &xDelayedTaskList2;
unsigned uxCurrentNumberOfTasks = 2, uxTopUsedPriority, xSchedulerRunning = 1;

volatile unsigned ticks, psp_at_fault;
volatile int forever = 1;
__attribute__((aligned(8))) unsigned stacks[3][STACK_WORDS];

void reset(void);
/* Saves the caller's registers as a context switch does, and starts the counter. */
int sleep_for_ever(unsigned **saved_sp);

FRAME void handler(void)
{
    unsigned psp;
    __asm__ volatile("mrs %0, psp" : "=r"(psp));
    psp_at_fault = psp;
    while (++ticks || forever) /* at handler */
        ;
}

FRAME int third(void)
{
#ifdef FAULTS
    *(volatile int *)0x70000000 = 1; /* at third.fault */
#endif
    while (++ticks || forever) /* at third */
        ;
    return 0;
}

FRAME int second(void)
{
    return third() + 1; /* at second */
}

FRAME int first(void)
{
    return second() + 1; /* at first */
}

FRAME int counter(void)
{
    return first() + 1; /* at counter */
}

FRAME int nap(void)
{
    return sleep_for_ever(&sleeper_task.saved_sp) + 1; /* at nap */
}

FRAME int sleeper(void)
{
    return nap() + 1; /* at sleeper */
}

__asm__(".section .vectors, \"a\"\n"
        "    .word stacks + 1024, reset, handler, handler\n"
        ".macro function name\n"
        "    .text; .globl \\name; .type \\name, %function; .thumb_func\n"
        "\\name: .cfi_startproc\n"
        ".endm\n"
        ".macro end name\n"
        "    .cfi_endproc; .size \\name, . - \\name; .ltorg\n"
        ".endm\n"
        ".cfi_sections .debug_frame\n"
        "function reset\n"
        "    .cfi_undefined lr\n"
        "    ldr r0, =stacks + 2048\n"
        "    msr psp, r0\n"
        "    movs r0, #2\n"
        "    msr control, r0\n"
        "    isb\n"
        "    bl sleeper\n"
        "end reset\n"
        "function sleep_for_ever\n"
        "    ldr r1, =1f\n"
        "    mov r2, #0x01000000\n"
        "    push {r1, r2}\n"
        "    push {r0-r3, r12, lr}\n"
        "    push {r4-r11}\n"
        "    str sp, [r0]\n"
        "    b start_counter\n"
        "1:  bx lr\n"
        "end sleep_for_ever\n"
        "function start_counter\n"
        "    .cfi_undefined lr\n"
        "    ldr sp, =stacks + 3072\n"
        "    bl counter\n"
        "end start_counter\n");
