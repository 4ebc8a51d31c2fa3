/* Secure and, with NON_SECURE, Non-secure firmware for the MPS2 AN505. It ends in the Secure
 * HardFault handler. The Secure image calls the other, which faults, unless:
 *
 *   GATEWAY    the other calls back, and the Secure image faults
 *   INTERRUPT  the other's PendSV interrupts the Secure image, and faults; FLOATING adds the
 *              largest frame that there is */
#include "../guest.h"

#define REGISTER(address) (*(volatile unsigned *)(address))
#define KEPT __attribute__((used))
#define ASM(text) __asm__ volatile(".syntax unified\n" text)
#define VECTORS KEPT __attribute__((section(".vectors"))) void *const vectors[16]

enum { STACK_WORDS = 256, OTHER_IMAGE = 0x200000, OTHER_END = 0x400000 };

KEPT __attribute__((aligned(8))) unsigned stack[STACK_WORDS];
volatile int count;

FRAME int crash(void)
{
    ASM("udf #0"); /* at crash */
    return count;
}

#ifdef NON_SECURE
FRAME int application(int (*gateway)(void))
{
    return (gateway ? gateway() : crash()) + 1; /* at application */
}

FRAME void reset_handler(int (*gateway)(void))
{
    count = application(gateway);
}

FRAME void pendsv_handler(void)
{
    count = crash(); /* at pendsv_handler */
}

VECTORS = {stack + STACK_WORDS, reset_handler, [14] = pendsv_handler};
#else
KEPT volatile unsigned parked, other_sp;

FRAME void fault_handler(void)
{
    __asm__ volatile("mrs %0, msp_ns" : "=r"(other_sp));
    for (;;)
        parked = 1;
}

__attribute__((naked, aligned(32))) int gateway(void)
{
    ASM("sg\n push {r4, lr}\n"
        "bl crash\n pop {r4, lr}\n bxns lr");
}

__attribute__((naked)) void call_other(void *argument, unsigned function)
{
    ASM("push {r4, lr}\n"
        "bic r1, #1\n blxns r1\n pop {r4, pc}");
}

static void attribute_region(unsigned number, unsigned start, unsigned end, unsigned callable)
{
    REGISTER(0xe000edd8) = number; /* SAU_RNR, SAU_RBAR, SAU_RLAR */
    REGISTER(0xe000eddc) = start;
    REGISTER(0xe000ede0) = (end - 32) | callable << 1 | 1;
}

FRAME void partition(void)
{
    enum { MPC = 0x58007000, BLOCK_CONFIGURATION = 0x14, BLOCK_INDEX = 0x18, BLOCK_TABLE = 0x1c };
    unsigned bytes_per_word = 32 * (32U << REGISTER(MPC + BLOCK_CONFIGURATION));
    for (unsigned address = OTHER_IMAGE; address < OTHER_END; address += bytes_per_word) {
        REGISTER(MPC + BLOCK_INDEX) = address / bytes_per_word;
        REGISTER(MPC + BLOCK_TABLE) = ~0U;
    }
    REGISTER(0x50080014) = 1; /* NSCCFG: code may be callable */
    attribute_region(0, OTHER_IMAGE, OTHER_END, 0);
    attribute_region(1, (unsigned long)gateway & ~31U, ((unsigned long)gateway & ~31U) + 32, 1);
    REGISTER(0xe000edd0) = 1;           /* SAU_CTRL */
    REGISTER(0xe002ed08) = OTHER_IMAGE; /* VTOR_NS */
    ASM("dsb\n isb");
    __asm__ volatile("msr msp_ns, %0" : : "r"(REGISTER(OTHER_IMAGE)));
}

FRAME int interrupted(void)
{
#ifdef FLOATING
    REGISTER(0xe000ed88) = 0xfU << 20; /* CPACR */
    REGISTER(0xe000ef34) |= 1U << 26;  /* FPCCR.TS */
    ASM("dsb\n isb\n vmov s0, r0");
#endif
    REGISTER(0xe002ed04) = 1U << 28; /* ICSR_NS */
    ASM("dsb\n isb");
    return crash() + 1;
}

FRAME int main(void)
{
    partition();
#if defined(INTERRUPT)
    count = interrupted();
#elif defined(GATEWAY)
    call_other(gateway, REGISTER(OTHER_IMAGE + 4));
#else
    call_other(0, REGISTER(OTHER_IMAGE + 4));
#endif
    return count;
}

FRAME void reset_handler(void)
{
    count = main();
}

VECTORS = {stack + STACK_WORDS, reset_handler, [3] = fault_handler};
#endif
