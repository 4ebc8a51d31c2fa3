/* What runs around the entries of entries.h. */
#include "../../guest.h"
#include "entries.h"

void trap(void), culprit(void);
int second(void);

__attribute__((aligned(16))) char stack[STACK_SIZE], own_stack[STACK_SIZE], other_stack[STACK_SIZE];
char *own_stack_top = own_stack + STACK_SIZE - 16;
struct task {
    char *sp;
} task, *current_task = &task;
long depth;
volatile int count;

FRAME void serve(void)
{
    count++;
}

/* To a task that was interrupted as it was about to begin. */
FRAME void switch_tasks(void)
{
    static struct task other = {other_stack + STACK_SIZE / 2};
    for (int i = 0; i < 12; i++) {
        long word = ((long *)task.sp)[i];
        ((volatile long *)other.sp)[i] = word == (long)culprit ? (long)second : word;
    }
    current_task = &other;
}

FRAME void handler(void)
{
#ifdef NESTED
    if (count++ == 0)
        trap(); /* at handler */
#endif
#ifdef SMASHES
    for (volatile long *word = (long *)task.sp; word < (long *)task.sp + 12; word++)
        *word = (long)(SMASHES);
#endif
#ifdef SWITCHES
    switch_tasks();
#endif
    serve();
}

FRAME int third(void)
{
    trap(); /* at third */
    return count;
}

FRAME int second(void)
{
    return third() + 1; /* at second */
}

FRAME int main(void)
{
    return second() + 1; /* at main */
}
