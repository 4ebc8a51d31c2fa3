/* A snapshot, from its notes to its named stacks and a snapshot of those. The input is the file. */
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/look.h"

static void look(const char *path, struct span input)
{
    (void)input;
    struct backtrace_options options = {.max_frames = 64, .registers = true, .snapshot = true};
    look_at_file(path, NULL, options);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    try_as_file((struct span){bytes, size, 0}, look);
    return 0;
}
