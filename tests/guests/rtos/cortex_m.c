/* The start of a Cortex-M. PENDSV is the name of the port's handler. */
#include "../guest.h"

#ifndef PENDSV
#define PENDSV xPortPendSVHandler
#endif

#define CPACR (*(volatile unsigned *)0xe000ed88)

int main(void);
void park(void), vPortSVCHandler(void), PENDSV(void), xPortSysTickHandler(void);
extern char main_stack_top[];

FRAME void reset_handler(void)
{
#ifdef __ARM_FP
    CPACR = 0xf << 20;
#endif
    main();
}

FRAME void fault_handler(void)
{
    park();
}

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {
    main_stack_top,         reset_handler, fault_handler,      fault_handler,
    [11] = vPortSVCHandler, [14] = PENDSV, xPortSysTickHandler};
