/* A model of Zephyr: its symbols and members, its table for debuggers, and the shapes of its
 * switches on Cortex-M and RISC-V. Each thread runs until it waits. With UNCHAINED there is no
 * list of threads. */
#include "../../guest.h"

#include <stddef.h>
#include <stdint.h>

#define NAKED __attribute__((naked, used))

enum { PENDING = 2, ASLEEP = 4, THREADS = 6, WORDS = 160, SAVED_WORDS = 14 };

struct k_thread {
    struct {
        void *node[2], *pended_on;
        uint8_t user_options, thread_state;
        int8_t prio;
        struct {
            struct {
                void *next;
            } node;
        } timeout;
    } base;
    struct {
        uintptr_t registers[SAVED_WORDS], sp;
    } callee_saved;
    int8_t exc_return;
    void (*entry)(void);
#ifndef UNCHAINED
    struct k_thread *next_thread;
#endif
    char name[32];
    struct {
        uintptr_t start;
        size_t size;
    } stack_info;
    int arch;
} threads[THREADS], dummy = {.base.thread_state = 1};

struct z_kernel {
    struct _cpu {
        uintptr_t nested;
        struct k_thread *volatile current;
    } cpus[1];
    struct {
        struct k_thread *volatile cache;
    } ready_q;
#ifndef UNCHAINED
    struct k_thread *threads;
#endif
} _kernel;

struct k_mutex {
    void *wait_q[2];
    struct k_thread *owner;
} knife = {.owner = &threads[0]}, spoon = {.owner = &threads[1]};
void *bell[3];

#ifndef UNCHAINED
#define AT(member) offsetof(struct k_thread, member)
__attribute__((used))
const size_t _kernel_thread_info_offsets[] = {1,
                                              offsetof(struct _cpu, current),
                                              offsetof(struct z_kernel, threads),
                                              AT(entry),
                                              AT(next_thread),
                                              AT(base.thread_state),
                                              AT(base.user_options),
                                              AT(base.prio),
                                              AT(callee_saved.sp),
                                              AT(name),
                                              AT(arch)};
#endif

volatile unsigned parked, forever = 1;
__attribute__((aligned(16))) uintptr_t stacks[THREADS][WORDS];

#ifdef __riscv
#define EACH(verb, base)                             \
    verb " ra, 40(" base ")\n" verb " sp, 152(" base \
         ")\n .irp n, 0,1,2,3,4,5,6,7,8,9,10,11\n" verb " s\\n, 48+8*\\n(" base ")\n .endr\n"

NAKED void z_riscv_switch(struct k_thread *to, struct k_thread *from)
{
    __asm__ volatile(EACH("sd", "a1") EACH("ld", "a0") "ret");
}

NAKED void reset_handler(void)
{
    __asm__ volatile(".option push\n .option norelax\n lla gp, __global_pointer$\n .option pop\n"
                     "lla sp, main_stack_top\n call main");
}
__asm__(".pushsection .vectors, \"ax\"\n j reset_handler\n .popsection");

/* A thread that a trap has preempted is switched from inside the handler, on its own stack. */
__attribute__((aligned(4))) NAKED void _isr_wrapper(void)
{
    __asm__ volatile("addi sp, sp, -32\n sd ra, 0(sp)\n sd s0, 8(sp)\n"
                     "csrr t0, mepc\n addi t0, t0, 4\n sd t0, 16(sp)\n"
                     "lla s0, _kernel\n ld a1, 8(s0)\n sd a0, 8(s0)\n call z_riscv_switch\n"
                     "ld t0, 16(sp)\n csrw mepc, t0\n ld s0, 8(sp)\n ld ra, 0(sp)\n"
                     "addi sp, sp, 32\n mret");
}

FRAME void give_way(struct k_thread *next)
{
    if (next == &threads[4]) {
        register struct k_thread *argument __asm__("a0") = next;
        __asm__ volatile("csrw mtvec, %1\n ecall" : : "r"(argument), "r"(_isr_wrapper) : "memory");
        return;
    }
    struct k_thread *self = _kernel.cpus[0].current;
    _kernel.cpus[0].current = next;
    z_riscv_switch(next, self);
}
#else
NAKED void z_arm_pendsv(void)
{
    __asm__ volatile("ldr r1, =_kernel\n ldr r2, [r1, #4]\n mrs ip, psp\n strb lr, [r2, #80]\n"
                     "add r0, r2, #20\n stm r0, {r4-r11}\n str ip, [r2, #76]\n"
                     "ldr r2, [r1, #8]\n str r2, [r1, #4]\n ldrsb lr, [r2, #80]\n"
                     "push {r2, lr}\n bl park\n pop {r2, lr}\n"
                     "add r0, r2, #20\n ldm r0, {r4-r11}\n ldr ip, [r2, #76]\n msr psp, ip\n"
                     "bx lr\n .ltorg");
}

FRAME void give_way(struct k_thread *next)
{
    _kernel.ready_q.cache = next;
    *(volatile uint32_t *)0xe000ed04 = 1 << 28;
    __asm__ volatile("dsb\n isb" ::: "memory");
}
#endif

FRAME void pend(uint8_t state, void *queue)
{
    struct k_thread *self = _kernel.cpus[0].current;
    self->base.thread_state = state;
    self->base.pended_on = queue;
    give_way(self + 1);
}

FRAME void z_impl_k_mutex_lock(struct k_mutex *mutex)
{
    pend(PENDING, mutex);
}

FRAME void z_impl_k_sem_take(void *semaphore)
{
    pend(PENDING, semaphore);
}

FRAME void left(void)
{
    z_impl_k_mutex_lock(&spoon); /* at left */
}

FRAME void right(void)
{
    z_impl_k_mutex_lock(&knife); /* at right */
}

FRAME void patient(void)
{
    z_impl_k_sem_take(bell); /* at patient */
}

FRAME void sleeper(void)
{
#ifdef __ARM_FP
    volatile float number = 1.5F;
    number *= number;
#endif
    pend(ASLEEP, NULL); /* at sleeper */
}

FRAME void last(void)
{
    for (parked = 1; forever;)
        continue;
}

FRAME void z_thread_entry(void)
{
    _kernel.cpus[0].current->entry();
}

__attribute__((used)) void park(void)
{
}

static void create(struct k_thread *thread, uintptr_t *stack, const char *name)
{
    for (unsigned i = 0; i < WORDS; i++)
        stack[i] = i < WORDS - 8 ? (uintptr_t)0xaaaaaaaaaaaaaaaa : 0;
    for (unsigned i = 0; name[i]; i++)
        thread->name[i] = name[i];
    thread->stack_info.start = (uintptr_t)stack;
    thread->stack_info.size = WORDS * sizeof *stack;
    thread->callee_saved.sp = (uintptr_t)(stack + WORDS - 8);
    thread->callee_saved.registers[0] = stack[WORDS - 2] = (uintptr_t)z_thread_entry;
    stack[WORDS - 1] = 1 << 24;
    thread->exc_return = -3;
}

int main(void)
{
    static void (*const entries[])(void) = {left, right, patient, sleeper, last, last};
    static const char *const names[] = {"left", "right", "patient", "sleeper", "last", "unborn"};
    for (int i = 0; i < THREADS; i++) {
        create(&threads[i], stacks[i], names[i]);
        threads[i].entry = entries[i];
        threads[i].base.prio = (int8_t)(i - 1);
#ifndef UNCHAINED
        threads[i].next_thread = _kernel.threads;
        _kernel.threads = &threads[i];
#endif
    }
    threads[THREADS - 1].base.thread_state = ASLEEP;
    _kernel.cpus[0].current = &dummy;
    give_way(threads);
    return 0;
}
