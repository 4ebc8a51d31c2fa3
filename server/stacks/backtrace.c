#include "server/stacks/backtrace.h"

#include "unwind/array.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct backtrace *backtrace_new(size_t thread_count)
{
    struct backtrace *backtrace = calloc(1, sizeof *backtrace);
    if (!backtrace)
        return NULL;
    backtrace->threads = arena_array(&backtrace->arena, thread_count, sizeof *backtrace->threads);
    backtrace->count = thread_count;
    if (backtrace->threads)
        return backtrace;
    backtrace_free(backtrace);
    return NULL;
}

struct named_code *backtrace_add_code(struct backtrace *backtrace)
{
    struct named_code *code = arena_array(&backtrace->arena, 1, sizeof *code);
    if (code)
        code->number = backtrace->code_limit++;
    return code;
}

bool backtrace_add_frame(struct backtrace *backtrace, struct named_stack *stack,
                         struct named_frame frame)
{
    struct named_frame *frames = array_with_room(backtrace->frames, backtrace->frame_count,
                                                 &backtrace->frame_capacity, sizeof *frames);
    if (!frames)
        return false;
    backtrace->frames = frames;
    frames[backtrace->frame_count++] = frame;
    stack->count++;
    return true;
}

struct backtrace *backtrace_finish(struct backtrace *backtrace, bool complete)
{
    if (!complete || backtrace->arena.failed) {
        backtrace_free(backtrace);
        return NULL;
    }
    const struct named_frame *next = backtrace->frames;
    for (size_t i = 0; next && i < backtrace->count; i++) {
        backtrace->threads[i].frames = next;
        next += backtrace->threads[i].count;
    }
    return backtrace;
}

void backtrace_free(struct backtrace *backtrace)
{
    if (!backtrace)
        return;
    warnings_clear(&backtrace->warnings);
    free(backtrace->frames);
    arena_free(&backtrace->arena);
    arena_free(&backtrace->values);
    free(backtrace);
}

const char *role_name(enum frame_role role)
{
    static const char *const names[ROLE_COUNT] = {
        [ROLE_CALL] = "call",     [ROLE_INLINE] = "inline",       [ROLE_TAIL_CALL] = "tailcall",
        [ROLE_SIGNAL] = "signal", [ROLE_EXCEPTION] = "exception",
    };
    return names[role];
}

const char *boundary_label(enum frame_role role)
{
    return role == ROLE_SIGNAL ? "<signal handler called>" : "<exception handler called>";
}

const char *aliases_text(const struct named_code *code, char text[ALIASES_TEXT_SIZE])
{
    enum { SHOWN_LIMIT = 3, ROOM_FOR_REST = 48 };
    size_t count = code->alias_count, shown = 0, length = 0;
    if (count == 0)
        return "";
    for (; shown < count && shown < SHOWN_LIMIT; shown++) {
        const char *name = code->aliases[shown];
        if (!name || length + strlen(name) > ALIASES_TEXT_SIZE - ROOM_FOR_REST)
            break;
        length += (size_t)sprintf(text + length, shown ? ", %s" : " (or %s", name);
    }
    if (shown == count)
        sprintf(text + length, ")");
    else
        sprintf(text + length, shown ? " and %zu more)" : " (or %zu more)", count - shown);
    return text;
}
