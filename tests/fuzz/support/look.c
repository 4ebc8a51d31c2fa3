#include "tests/fuzz/support/look.h"

#include "server/base/json_writer.h"
#include "server/stacks/result.h"
#include "tests/fuzz/support/fuzz.h"

#include <stdlib.h>

static bool has_thread(const struct backtrace *backtrace, size_t count, int64_t id)
{
    while (count > 0 && backtrace->threads[count - 1].id != id)
        count--;
    return count > 0;
}

/* Spelling it reads all that it points to, and what is spelled must be JSON. */
static void check(const struct backtrace *backtrace)
{
    for (size_t i = 0; i < backtrace->count; i++) {
        const struct named_stack *stack = &backtrace->threads[i];
        require(!stack->task || (stack->id > 0 && stack->id <= INT32_MAX));
        require(stack->end_message && !has_thread(backtrace, i, stack->id));
    }
    json_t *result = backtrace_to_json(backtrace);
    char *text = json_write(result, JSON_COMPACT);
    json_t *again = text ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
    require(again);
    json_decref(again);
    json_decref(result);
    free(text);
}

size_t look_at_file(const char *path, const char *elf, struct backtrace_options options)
{
    struct error error = {0};
    struct attach_options attach = {
        .endpoint = path, .elf = &(struct elf_operand){.path = elf}, .elf_count = elf != NULL};
    struct target *target = target_attach(&attach, &error);
    struct stacks *stacks = target ? target_collect(target, &options, &error) : NULL;
    struct backtrace *backtrace = stacks ? stacks_name(stacks, &error) : NULL;
    size_t count = backtrace ? backtrace->count : 0;
    require(backtrace || *error.message);
    if (backtrace)
        check(backtrace);
    backtrace_free(backtrace);
    stacks_free(stacks);
    if (target)
        require(target_detach(target, LEAVE_AS_FOUND, NULL, &error));
    target_release(target);
    return count;
}
