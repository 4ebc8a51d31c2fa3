/* A model of ThreadX on a Cortex-M4: its symbols, the layout of a thread, and the shape of its
 * switch. Each thread runs until it waits. */
#include "../../guest.h"

#include <stdint.h>

#define NAKED __attribute__((naked, used))

enum { READY, COMPLETED, SLEEPING = 4, ON_SEMAPHORE = 6, ON_MUTEX = 13, THREADS = 6, WORDS = 160 };

enum { SMASHED = 5, IDLE = 7 }; /* stories */

struct TX_THREAD_STRUCT {
    uint32_t tx_thread_id, runs;
    uintptr_t *tx_thread_stack_ptr, *tx_thread_stack_start, *stack_end;
    uint32_t tx_thread_stack_size, slices[2], links[2];
    const char *tx_thread_name;
    uint32_t tx_thread_priority, tx_thread_state, flags[4];
    void (*entry)(void);
    uint32_t argument;
    struct {
        uint32_t fields[6];
        void *tx_timer_internal_list_head;
    } tx_thread_timer;
    void *cleanup, *tx_thread_suspend_control_block;
    uint32_t suspension[6];
    struct TX_THREAD_STRUCT *tx_thread_created_next, *tx_thread_created_previous;
} threads[THREADS],
    *_tx_thread_created_ptr, *volatile _tx_thread_current_ptr, *volatile _tx_thread_execute_ptr;

struct TX_MUTEX_STRUCT {
    uint32_t id;
    const char *name;
    uint32_t count;
    struct TX_THREAD_STRUCT *tx_mutex_owner;
} knife = {0x4d555445, "knife", 1, &threads[0]}, spoon = {0x4d555445, "spoon", 1, &threads[1]},
  bell = {0x53454d41, "bell", 0, 0};

extern volatile unsigned story;
volatile unsigned parked, forever = 1, _tx_thread_created_count = THREADS, _tx_thread_system_state;
__attribute__((aligned(8))) uintptr_t stacks[THREADS][WORDS];

NAKED void __tx_PendSVHandler(void)
{
    __asm__ volatile("ldr r0, =_tx_thread_current_ptr\n ldr r1, [r0]\n cbz r1, 2f\n"
                     "movs r3, #0\n str r3, [r0]\n mrs r3, psp\n stmdb r3!, {r4-r11}\n"
                     "tst lr, #16\n bne 1f\n vstmdb r3!, {s16-s31}\n"
                     "1: str lr, [r3, #-4]!\n str r3, [r1, #8]\n 2: b __tx_ts_wait\n .ltorg");
}

NAKED void __tx_ts_wait(void)
{
    __asm__ volatile("1: ldr r2, =_tx_thread_execute_ptr\n ldr r1, [r2]\n cbnz r1, 2f\n"
                     "ldr r2, =parked\n movs r3, #1\n str r3, [r2]\n b 1b\n"
                     "2: str r1, [r0]\n ldr r3, [r1, #8]\n ldr lr, [r3], #4\n"
                     "tst lr, #16\n bne 3f\n vldmia r3!, {s16-s31}\n"
                     "3: ldm r3!, {r4-r11}\n msr psp, r3\n bx lr\n .ltorg");
}

FRAME void give_way(struct TX_THREAD_STRUCT *next)
{
    _tx_thread_execute_ptr = next < threads + THREADS ? next : 0;
    *(volatile uint32_t *)0xe000ed04 = 1 << 28;
    __asm__ volatile("dsb\n isb" ::: "memory");
}

FRAME void wait_on(unsigned state, void *object)
{
    struct TX_THREAD_STRUCT *self = _tx_thread_current_ptr;
    self->tx_thread_state = state;
    self->tx_thread_suspend_control_block = object;
    self->tx_thread_timer.tx_timer_internal_list_head = state == ON_MUTEX ? 0 : self;
    give_way(self + 1);
}

FRAME void left(void)
{
    wait_on(ON_MUTEX, &spoon); /* at left */
}

FRAME void right(void)
{
    wait_on(ON_MUTEX, &knife); /* at right */
}

FRAME void patient(void)
{
    wait_on(ON_SEMAPHORE, &bell); /* at patient */
}

FRAME void sleeper(void)
{
    volatile float number = 1.5F;
    number *= number;
    wait_on(SLEEPING, 0); /* at sleeper */
}

FRAME void done(void)
{
}

FRAME void last(void)
{
    if (story == IDLE)
        wait_on(SLEEPING, 0);
    if (story == SMASHED)
        threads[2] = (struct TX_THREAD_STRUCT){0};
    for (parked = 1; forever;)
        continue;
}

FRAME void _tx_thread_shell_entry(void)
{
    _tx_thread_current_ptr->entry();
    wait_on(COMPLETED, 0);
}

void park(void)
{
}

int main(void)
{
    static void (*const entries[])(void) = {left, right, patient, sleeper, done, last};
    static const char *const names[] = {"left", "right", "patient", "sleeper", "done", "last"};
    for (unsigned i = 0; i < THREADS; i++) {
        uintptr_t *context = stacks[i] + WORDS - 17;
        for (unsigned j = 0; j < WORDS; j++)
            stacks[i][j] = j < WORDS - 17 ? 0xefefefef : 0;
        context[0] = 0xfffffffd;
        context[15] = (uintptr_t)_tx_thread_shell_entry;
        context[16] = 1 << 24;
        threads[i] = (struct TX_THREAD_STRUCT){
            .tx_thread_id = 0x54485244,
            .tx_thread_stack_ptr = context,
            .tx_thread_stack_start = stacks[i],
            .tx_thread_stack_size = sizeof stacks[i],
            .tx_thread_name = names[i],
            .tx_thread_priority = i,
            .entry = entries[i],
            .tx_thread_created_next = &threads[(i + 1) % THREADS],
            .tx_thread_created_previous = &threads[(i + THREADS - 1) % THREADS],
        };
    }
    _tx_thread_created_ptr = threads;
    give_way(threads);
    return 0;
}
