/* The entry of x86.S, as the compiler makes it. */
#define ENTRY __attribute__((interrupt, target("general-regs-only")))

void handler(void);

#ifdef __clang__
#pragma clang diagnostic ignored "-Winterrupt-service-routine"
#endif

#if defined(NO_ERROR_CODE) || defined(INTERRUPT)
ENTRY void entry(__attribute__((unused)) void *frame)
#else
ENTRY void entry(__attribute__((unused)) void *frame, __attribute__((unused)) unsigned long error)
#endif
{
    handler();
#ifdef ENDLESS
    for (;;)
        ;
#endif
}
