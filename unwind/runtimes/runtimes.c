#include "unwind/runtimes/runtimes.h"

static const struct runtime *const known[] = {&libc_runtime, &go_runtime, &linux_runtime,
                                              &rtos_runtime, NULL};

const struct runtime *runtime_at(size_t index)
{
    return index < sizeof known / sizeof(const struct runtime *) ? known[index] : NULL;
}

bool is_landmark(const struct symbol *symbol, enum landmark kind)
{
    for (size_t i = 0; symbol && known[i]; i++) {
        if (word_list_has(known[i]->landmarks[kind], symbol->name))
            return true;
    }
    return false;
}

enum routine_role runtime_role_of(struct attempt *attempt, const struct frame *frame,
                                  uint8_t *index)
{
    for (*index = 0; known[*index]; ++*index) {
        const struct runtime *runtime = known[*index];
        enum routine_role role = runtime->role_of ? runtime->role_of(attempt, frame) : ROLE_NONE;
        if (role != ROLE_NONE)
            return role;
    }
    return ROLE_NONE;
}
