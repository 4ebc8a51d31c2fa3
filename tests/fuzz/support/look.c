#include "tests/fuzz/support/look.h"

#include "tests/fuzz/support/fuzz.h"

void look_at_file(const char *path, struct backtrace_options options,
                  void (*check)(const struct backtrace *backtrace))
{
    struct error error = {0};
    struct target *target = target_attach(&(struct attach_options){.endpoint = path}, &error);
    struct stacks *stacks = target ? target_collect(target, &options, &error) : NULL;
    struct backtrace *backtrace = stacks ? stacks_name(stacks, &error) : NULL;
    require(backtrace || *error.message);
    if (backtrace)
        check(backtrace);
    backtrace_free(backtrace);
    stacks_free(stacks);
    if (target)
        require(target_detach(target, LEAVE_AS_FOUND, NULL, &error));
    target_release(target);
}
