#include "unwind/outermost.h"

/* Where glibc and musl begin a thread or a coroutine. Most have no table that says so. */
static const char thread_starters[] =
    "clone __clone clone3 __clone3 thread_start __thread_start __start_context __startcontext";

/* Where Linux begins a task, or a processor's idle task. */
static const char task_starters[] =
    "ret_from_fork ret_from_fork_asm ret_from_fork_scv ret_from_kernel_thread start_kernel_thread "
    "ret_from_kernel_user_thread __primary_switched __secondary_switched start_here_common "
    "start_secondary_prolog start_secondary_resume secondary_startup_64_no_verify "
    "common_startup_64";

/* With glibc on PowerPC, and with musl, _start clears the link register and jumps to these. */
static const char entered_by_jump[] = "__libc_start_main __libc_start_main_impl generic_start_main "
                                      "_start_c libc_start_main_stage2";

/* Without symbols: how far past the entry point its call to the C library may lie. */
enum { ENTRY_CODE_SIZE = 96 };
/* How far past the end of clone() the child's call may lie, where its code has no symbol. */
enum { CHILD_CODE_SIZE = 16 };

static const struct symbol *symbol_of(struct attempt *attempt, const struct frame *frame)
{
    return attempt_symbol(attempt, frame->module, frame_lookup_address(frame));
}

bool frame_starts_task(struct attempt *attempt, const struct frame *frame)
{
    const struct symbol *symbol = attempt->view->is_process ? NULL : symbol_of(attempt, frame);
    return symbol && word_list_has(task_starters, symbol->name);
}

bool frame_starts_thread(struct attempt *attempt, const struct frame *frame)
{
    if (!frame->module)
        return false;
    uint64_t entry = frame->module->contents->entry;
    const struct symbol *symbol = symbol_of(attempt, frame);
    if (frame_starts_task(attempt, frame))
        return true;
    /* A thread that is stopped inside clone() is more likely the parent. */
    if (symbol)
        return symbol->address == entry ||
               (!frame->exact && word_list_has(thread_starters, symbol->name));
    symbol = frame->exact ? NULL
                          : attempt_symbol(attempt, frame->module, frame->pc - CHILD_CODE_SIZE - 1);
    if (symbol && word_list_has(thread_starters, symbol->name))
        return true;
    uint64_t past_entry = module_file_address(attempt->arch, frame->module, frame->pc) - entry;
    return entry != 0 && (frame->exact ? past_entry == 0 : past_entry <= ENTRY_CODE_SIZE);
}

bool frame_may_return_to_zero(struct attempt *attempt, const struct frame *frame)
{
    /* Start-up code and RTOS kernels give any function a null caller. */
    if (!attempt->view->is_process || frame_starts_thread(attempt, frame))
        return true;
    const struct symbol *symbol = symbol_of(attempt, frame);
    return symbol ? word_list_has(entered_by_jump, symbol->name) : attempt->arch->link != NO_SLOT;
}

bool end_at_outermost(struct attempt *attempt, const struct frame *frame, struct ending *end)
{
    const struct symbol *symbol = symbol_of(attempt, frame);
    return ending_set(end, END_OUTERMOST, "reached %s",
                      symbol ? symbol->name : "the start of the thread");
}
