/* The entry of x86.S, as the compiler makes it. */
void handler(void);

#if defined(NO_ERROR_CODE) || defined(INTERRUPT)
__attribute__((interrupt)) void entry(__attribute__((unused)) void *frame)
#else
__attribute__((interrupt)) void entry(__attribute__((unused)) void *frame,
                                      __attribute__((unused)) unsigned long error)
#endif
{
    handler();
#ifdef ENDLESS
    for (;;)
        ;
#endif
}
