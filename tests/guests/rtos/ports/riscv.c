/* A context has 36 words: the pc, x1, the status, the depth of critical sections, and from the
 * sixth on x5 to x31. One handler takes all traps. A task's first function returns to 0. */
#include <FreeRTOS.h>
#include <task.h>

#define MTIME ((volatile uint32_t *)0x200bff8)
#define MTIMECMP ((volatile uint32_t *)0x2004000)

enum { CONTEXT_WORDS = 36, STATUS_AT = 2, DEPTH_AT = 3, A0_AT = 10, IN_MACHINE_MODE = 0x1880 };

#ifdef __riscv
#if __riscv_xlen == 64
#define SIZES \
    ".equ W, 8\n .macro put r, a\n sd \\r, \\a\n .endm\n .macro get r, a\n ld \\r, \\a\n .endm\n"
#else
#define SIZES \
    ".equ W, 4\n .macro put r, a\n sw \\r, \\a\n .endm\n .macro get r, a\n lw \\r, \\a\n .endm\n"
#endif
#define EACH(verb)                                                                                 \
    ".irp n, 1,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" verb \
    " x\\n, \\n*W(sp)\n .endr\n"

__asm__(
    SIZES
    ".pushsection .vectors, \"ax\"\n"
    ".global reset_handler\n .type reset_handler, %function\n reset_handler:\n"
    "  .option push\n .option norelax\n lla gp, __global_pointer$\n .option pop\n"
    "  lla t0, trap_handler\n csrw mtvec, t0\n lla sp, main_stack_top\n call main\n"
    ".balign 4\n .type trap_handler, %function\n trap_handler:\n"
    "  addi sp, sp, -36*W\n" EACH(
        "put") "  csrr t0, mstatus\n put t0, 2*W(sp)\n get t0, critical_depth\n put t0, 3*W(sp)\n"
               "  get t0, pxCurrentTCB\n put sp, 0(t0)\n"
               "  csrr a0, mcause\n csrr a1, mepc\n bgez a0, 1f\n"
               "  put a1, 0(sp)\n lla sp, main_stack_top\n call tick\n beqz a0, .Lrestore\n j 3f\n"
               "1: li t0, 11\n beq a0, t0, 2f\n put a1, 0(sp)\n lla sp, main_stack_top\n call "
               "park\n j .Lrestore\n"
               "2: addi a1, a1, 4\n put a1, 0(sp)\n lla sp, main_stack_top\n"
               "3: call vTaskSwitchContext\n"
               ".Lrestore: get t0, pxCurrentTCB\n get sp, 0(t0)\n get t0, 0(sp)\n csrw mepc, t0\n"
               "  get t0, 3*W(sp)\n lla t1, critical_depth\n put t0, 0(t1)\n"
               "  get a0, 2*W(sp)\n csrw mstatus, a0\n"
               /* A dirty floating-point unit would have had a longer context. */
               "  srli a0, a0, 13\n andi a0, a0, 3\n li a1, 3\n bne a0, a1, 4f\n addi sp, sp, "
               "32*W\n"
               "4:" EACH("get") "  addi sp, sp, 36*W\n mret\n"
                                ".type resume_first, %function\n resume_first: j .Lrestore\n "
                                ".popsection");
#endif

void port_mask(void)
{
    __asm__ volatile("csrci mstatus, 8" ::: "memory");
}

void port_unmask(void)
{
    __asm__ volatile("csrsi mstatus, 8" ::: "memory");
}

void port_yield(void)
{
    __asm__ volatile("ecall" ::: "memory");
}

static void set_timer(void)
{
    uint64_t due = ((uint64_t)MTIME[1] << 32 | MTIME[0]) + 10000000 / configTICK_RATE_HZ;
    MTIMECMP[1] = UINT32_MAX;
    MTIMECMP[0] = (uint32_t)due;
    MTIMECMP[1] = (uint32_t)(due >> 32);
}

__attribute__((used)) BaseType_t tick(void)
{
    set_timer();
    return xTaskIncrementTick();
}

StackType_t *pxPortInitialiseStack(StackType_t *top, TaskFunction_t function, void *argument)
{
    StackType_t *context = top - CONTEXT_WORDS;
    context[0] = (StackType_t)function;
    context[1] = context[DEPTH_AT] = 0;
    context[STATUS_AT] = IN_MACHINE_MODE;
    context[A0_AT] = (StackType_t)argument;
    return context;
}

BaseType_t xPortStartScheduler(void)
{
    set_timer();
    __asm__ volatile("csrs mie, %0\n j resume_first" : : "r"(0x80));
    return 0;
}
