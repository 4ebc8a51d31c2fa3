#include "server/loop/fiber.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT: clang's name, supplied for gcc */
#endif

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define WITH_ASAN(call) call
#else
#define WITH_ASAN(call)
#endif

#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define WITH_TSAN(call) call
#else
#define WITH_TSAN(call)
#endif

/* One side of a switch. The last three fields are for the sanitizers. */
struct side {
    ucontext_t context;
    const void *stack;
    size_t stack_size;
    void *fake_stack, *tsan_fiber;
};

struct fiber {
    struct side side;
    void *mapping;
    size_t size;
    void (*body)(void *argument);
    void *argument;
    bool ended;
};

static struct side home;
static struct fiber *entering;

static void arrive(struct side *at, struct side *from)
{
    WITH_ASAN(__sanitizer_finish_switch_fiber(at->fake_stack, &from->stack, &from->stack_size));
    (void)at, (void)from;
}

/* Not swapcontext(), about which ASan warns on standard error. */
static void jump(struct side *from, struct side *to, bool for_good)
{
    volatile bool returned = false;
    getcontext(&from->context);
    if (!returned) {
        returned = true;
        WITH_ASAN(__sanitizer_start_switch_fiber(for_good ? NULL : &from->fake_stack, to->stack,
                                                 to->stack_size));
        WITH_TSAN(__tsan_switch_to_fiber(to->tsan_fiber, 0));
        setcontext(&to->context);
    }
    arrive(from, to);
    (void)for_good;
}

static void enter(void)
{
    struct fiber *fiber = entering;
    arrive(&fiber->side, &home);
    fiber->body(fiber->argument);
    fiber->ended = true;
    jump(&fiber->side, &home, true);
}

static void prepare_context(struct fiber *fiber, size_t guard_size)
{
    ucontext_t *context = &fiber->side.context;
    getcontext(context);
    fiber->side.stack = context->uc_stack.ss_sp = (char *)fiber->mapping + guard_size;
    fiber->side.stack_size = context->uc_stack.ss_size = fiber->size - guard_size;
    context->uc_link = NULL;
    makecontext(context, enter, 0);
}

struct fiber *fiber_new(void (*body)(void *argument), void *argument, size_t stack_size)
{
    struct fiber *fiber = malloc(sizeof *fiber);
    if (!fiber)
        return NULL;
    *fiber = (struct fiber){.size = stack_size, .body = body, .argument = argument};
    size_t guard_size = (size_t)sysconf(_SC_PAGESIZE);
    fiber->mapping = mmap(NULL, fiber->size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (fiber->mapping == MAP_FAILED || mprotect(fiber->mapping, guard_size, PROT_NONE) != 0) {
        if (fiber->mapping != MAP_FAILED)
            munmap(fiber->mapping, fiber->size);
        free(fiber);
        return NULL;
    }
    prepare_context(fiber, guard_size);
    WITH_TSAN(home.tsan_fiber = home.tsan_fiber ? home.tsan_fiber : __tsan_get_current_fiber());
    WITH_TSAN(fiber->side.tsan_fiber = __tsan_create_fiber(0));
    return fiber;
}

bool fiber_resume(struct fiber *fiber)
{
    entering = fiber;
    jump(&home, &fiber->side, false);
    if (!fiber->ended)
        return false;
    WITH_TSAN(__tsan_destroy_fiber(fiber->side.tsan_fiber));
    WITH_ASAN(ASAN_UNPOISON_MEMORY_REGION(fiber->mapping, fiber->size));
    munmap(fiber->mapping, fiber->size);
    free(fiber);
    return true;
}

void fiber_suspend(struct fiber *fiber)
{
    jump(&fiber->side, &home, false);
}
