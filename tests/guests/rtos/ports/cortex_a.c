/* Tasks run in System mode. From the lowest address, a context has the depth of critical sections,
 * whether d0-d15 follow, r0-r12, lr, pc and the status. There is no timer. */
#include <FreeRTOS.h>
#include <task.h>

enum { SYSTEM_MODE = 0xdf, THUMB = 0x20 };

__attribute__((used)) volatile unsigned uses_floats;

#ifdef __arm__
__asm__(".pushsection .vectors, \"ax\"\n .arm\n"
        "vectors: b reset_handler\n b .\n b yield_handler\n b .\n b abort_handler\n"
        ".global reset_handler\n .type reset_handler, %function\n reset_handler:\n"
        "  ldr r0, =vectors\n mcr p15, 0, r0, c12, c0, 0\n"
        "  mov r0, #0xf00000\n mcr p15, 0, r0, c1, c0, 2\n mov r0, #0x40000000\n vmsr fpexc, r0\n"
        "  ldr sp, =main_stack_top\n bl main\n"
        ".type abort_handler, %function\n abort_handler:\n"
        "  ldr sp, =main_stack_top\n push {r0-r12, lr}\n bl park\n"
        ".type yield_handler, %function\n yield_handler:\n"
        "  srsdb sp!, #0x1f\n cps #0x1f\n push {r0-r12, lr}\n"
        "  ldr r2, =uses_floats\n ldr r1, [r2]\n cmp r1, #0\n vpushne {d0-d15}\n"
        "  ldr r2, =critical_depth\n ldr r0, [r2]\n push {r0, r1}\n"
        "  ldr r2, =pxCurrentTCB\n ldr r2, [r2]\n str sp, [r2]\n"
        "  ldr r0, =vTaskSwitchContext\n blx r0\n"
        ".Lrestore: ldr r2, =pxCurrentTCB\n ldr r2, [r2]\n ldr sp, [r2]\n pop {r0, r1}\n"
        "  ldr r2, =critical_depth\n str r0, [r2]\n"
        "  ldr r2, =uses_floats\n str r1, [r2]\n cmp r1, #0\n vpopne {d0-d15}\n"
        "  pop {r0-r12, lr}\n rfeia sp!\n"
        ".global xPortStartScheduler\n .type xPortStartScheduler, %function\n"
        "xPortStartScheduler: cps #0x1f\n b .Lrestore\n"
        ".ltorg\n .popsection\n"
#ifdef __thumb__
        ".thumb"
#endif
);
#endif

void port_mask(void)
{
}

void port_unmask(void)
{
}

void port_yield(void)
{
    __asm__ volatile("svc 0" ::: "memory");
}

/* So some tasks have the longer context, and others not. */
void port_poll(void)
{
    uses_floats = 1;
    if (xTaskIncrementTick())
        port_yield();
}

static void prvTaskExitError(void)
{
    for (;;)
        continue;
}

StackType_t *pxPortInitialiseStack(StackType_t *top, TaskFunction_t function, void *argument)
{
    StackType_t *context = top - 18;
    context[0] = context[1] = 0;
    context[2] = (StackType_t)argument;
    context[15] = (StackType_t)prvTaskExitError;
    context[16] = (StackType_t)function & ~1UL;
    context[17] = SYSTEM_MODE | ((StackType_t)function & 1 ? THUMB : 0);
    return context;
}
