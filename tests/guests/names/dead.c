/* Linked with --gc-sections, this leaves a long dead function's debug information at address 0. */
#define TIMES_4(statement) statement statement statement statement

volatile int sink;

void dead(void)
{
    TIMES_4(TIMES_4(TIMES_4(TIMES_4(sink++;)))) /* at dead */
}

__attribute__((noinline)) void first(void)
{
    sink = 1; /* at first */
}

void _start(void)
{
    for (;;)
        first(); /* at _start */
}
