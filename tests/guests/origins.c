/* Faults in `victim`, whose return address is of the kind that the argument names:
 *
 *   zero, text, pointer, stale  overwritten; the last by the return address of another call
 *   blind                       the same by that of a call through a pointer, with a 0 beyond
 *   restorer                    the same by a pointer to a signal trampoline, where there is one
 *   constant, local             the same by a pointer to data that reads as code
 *   hook                        replaced by a tracer's routine
 *   sound                       left as it is
 *   fiber, thread               sound, in a coroutine on a used stack or in a thread
 *   null, abort                 sound, in a coroutine that is made by hand and given this link
 *   early                       sound, in a function that the dynamic loader calls
 *   higher, lower               sound, on another stack
 *   label, untold               sound, below assembly that calls by a jump, or has a wrong table */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "guest.h"

enum { STACK_WORDS = 8192 };

int *volatile nowhere;
static volatile int count;
static uintptr_t replacement, replaced, low_stack[STACK_WORDS] __attribute__((aligned(16)));
static int spoils;

void on_stack(void (*function)(void), void *top);
void by_label(void (*function)(void));
void untold(void (*function)(void));
void tracer_return(void);
void restorer(void);
void begin_at(void (*function)(void), void *top, void (*link)(void));

#define ROUTINE(name, code)                                                                  \
    __asm__(".text; .balign 4; .globl " #name "; .type " #name ", %function;" #name ":" code \
            "; .size " #name ", . - " #name)

#if defined(__aarch64__)
ROUTINE(on_stack, "stp x19, x30, [sp, -16]!; mov x19, sp; mov sp, x1; blr x0; mov sp, x19;"
                  "ldp x19, x30, [sp], 16; ret");
ROUTINE(by_label, "str x30, [sp, -16]!; adr x30, 1f; br x0; 1: ldr x30, [sp], 16; ret");
ROUTINE(untold, ".cfi_startproc; stp xzr, x30, [sp, -16]!; .cfi_def_cfa_offset 16;"
                ".cfi_offset 30, -16; blr x0; ldp xzr, x30, [sp], 16; ret; .cfi_endproc");
ROUTINE(tracer_return, "str x0, [sp, -16]!; bl true_return; mov x30, x0; ldr x0, [sp], 16; ret");
ROUTINE(begin_at, "mov sp, x1; mov x29, 0; mov x30, x2; br x0");
ROUTINE(restorer, "mov x8, 139; svc 0");
#elif defined(__x86_64__)
ROUTINE(begin_at, "mov %rsi, %rsp; push %rdx; jmp *%rdi");
ROUTINE(restorer, "mov $15, %rax; syscall");
ROUTINE(on_stack, "push %rbp; mov %rsp, %rbp; mov %rsi, %rsp; call *%rdi; leave; ret");
ROUTINE(by_label, "push %rbx; lea 1f(%rip), %rax; push %rax; jmp *%rdi; 1: pop %rbx; ret");
ROUTINE(untold, ".cfi_startproc; push $0; call *%rdi; pop %rax; ret; .cfi_endproc");
ROUTINE(tracer_return, "push %rax; push %rax; call true_return; mov %rax, 8(%rsp); pop %rax; ret");
#else
#define NO_ASSEMBLY
#endif

#ifdef __mips__
ROUTINE(tracer_return, "addiu $sp, -32; sw $2, 24($sp); bal true_return; move $31, $2;"
                       "lw $2, 24($sp); addiu $sp, 32; jr $31");
#endif

FRAME uintptr_t true_return(void)
{
    return replaced;
}

FRAME uintptr_t return_address(void)
{
    return (uintptr_t)__builtin_return_address(0);
}

FRAME void bystander(void)
{
    replacement = return_address();
}

FRAME void blind_bystander(void)
{
    uintptr_t (*volatile function)(void) = return_address;
    volatile char room[2048]; /* so that its own return address seems to lie in `high_stack` */
    room[0] = 0;
    replacement = function() + room[0];
}

FRAME void spoil(void)
{
    volatile uintptr_t here = 0, *volatile word = &here;
    while (spoils && *word != replaced)
        word++;
    if (spoils)
        *word = replacement;
    *nowhere = 1; /* at spoil */
}

FRAME void victim(void)
{
    replaced = (uintptr_t)__builtin_return_address(0);
    spoil(); /* at victim */
}

FRAME void caller(void)
{
    victim(); /* at caller */
}

FRAME void *start(void *unused)
{
    caller(); /* at start */
    return unused;
}

FRAME void fiber(void)
{
    caller(); /* at fiber */
}

FRAME void run_fiber(void)
{
    static ucontext_t context;
    for (int i = 0; i < STACK_WORDS; i++)
        low_stack[i] = replacement;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = low_stack, .ss_size = sizeof low_stack / 2};
    makecontext(&context, fiber, 0);
    setcontext(&context);
}

FRAME void tell(const char *story, uintptr_t *high_stack)
{
    static const uint32_t like_an_end[] = {0xaa1303e0, 0x14000000}; /* mov x0, x19; b . */
    volatile uint8_t like_a_call[] = {0xff, 0xd0, 0xc3};            /* call *%rax; ret */
    pthread_t thread;
    bystander();
    if (strcmp(story, "fiber") == 0)
        run_fiber();
    if (strcmp(story, "thread") == 0 && pthread_create(&thread, NULL, start, NULL) == 0)
        pthread_join(thread, NULL);
#ifndef NO_ASSEMBLY
    if (strcmp(story, "higher") == 0 || strcmp(story, "lower") == 0)
        on_stack(caller, (story[0] == 'h' ? high_stack : low_stack) + STACK_WORDS);
    if (strcmp(story, "null") == 0 || strcmp(story, "abort") == 0)
        begin_at(fiber, low_stack + STACK_WORDS / 2, story[0] == 'a' ? abort : NULL);
    if (strcmp(story, "label") == 0)
        by_label(caller);
    if (strcmp(story, "untold") == 0)
        untold(caller);
    if (strcmp(story, "restorer") == 0)
        replacement = (uintptr_t)restorer;
#endif
#if !defined(NO_ASSEMBLY) || defined(__mips__)
    if (strcmp(story, "hook") == 0)
        replacement = (uintptr_t)tracer_return;
#endif
    if (strcmp(story, "constant") == 0)
        replacement = (uintptr_t)like_an_end;
    if (strcmp(story, "local") == 0)
        replacement = (uintptr_t)&like_a_call[2];
    if (strcmp(story, "blind") == 0)
        blind_bystander();
    if (strcmp(story, "zero") == 0)
        replacement = 0;
    if (strcmp(story, "text") == 0)
        memset(&replacement, 'p', sizeof replacement);
    if (strcmp(story, "pointer") == 0)
        replacement = (uintptr_t)bystander;
    spoils = strcmp(story, "sound") != 0;
    caller();
    count++;
}

FRAME void early(int argc, char **argv)
{
    if (strcmp(argv[argc - 1], "early") == 0)
        caller();
}

__attribute__((used, section(".preinit_array"))) static void (*const before_main)(int,
                                                                                  char **) = early;

int main(int argc, char **argv)
{
    uintptr_t high_stack[STACK_WORDS] __attribute__((aligned(16))) = {0};
    tell(argv[argc - 1], high_stack);
    return count;
}
