/* A snapshot, from its notes to its named stacks and a snapshot of those. The input is the file. */
#include "server/loop/task.h"
#include "server/target/target.h"
#include "tests/fuzz/support/fuzz.h"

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
    struct error error = {0};
    struct backtrace_options options = {.max_frames = 64, .registers = true, .snapshot = true};
    struct target *target = target_attach(&(struct attach_options){.endpoint = path}, &error);
    struct stacks *stacks = target ? target_collect(target, &options, &error) : NULL;
    struct backtrace *backtrace = stacks ? stacks_name(stacks, &error) : NULL;
    require(backtrace || *error.message);
    if (backtrace)
        check_stacks(backtrace);
    backtrace_free(backtrace);
    stacks_free(stacks);
    if (target)
        require(target_detach(target, LEAVE_AS_FOUND, NULL, &error));
    target_release(target);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    try_as_file((struct span){bytes, size, 0}, look);
    return 0;
}
