/* A snapshot, from its notes to its named stacks and a snapshot of those. The input is the file. */
#include "server/loop/task.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/look.h"

static void check_stacks(const struct backtrace *backtrace)
{
    for (size_t i = 0; i < backtrace->count; i++) {
        const struct named_stack *stack = &backtrace->threads[i];
        require(stack->end_message);
        touch_text(stack->name);
        for (size_t j = 0; j < stack->count; j++) {
            touch_text(stack->frames[j].code->function);
            touch_text(stack->frames[j].code->module);
        }
    }
}

static void look(const char *path, struct span input)
{
    (void)input;
    struct backtrace_options options = {.max_frames = 64, .registers = true, .snapshot = true};
    look_at_file(path, options, check_stacks);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    try_as_file((struct span){bytes, size, 0}, look);
    return 0;
}
