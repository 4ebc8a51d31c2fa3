#include "server/stacks/values.h"
#include "server/target/internal.h"
#include "server/values/path.h"

bool target_values(struct target *target, const struct value_request *request,
                   struct value_listing *listing, struct error *error)
{
    struct value_path path;
    *listing = (struct value_listing){0};
    if ((request->root == ROOT_EXPRESSION && !path_parse(&path, request->expression, error)) ||
        !target_hold(target, error))
        return false;
    int64_t thread = request->has_thread ? request->thread : target->source->stopped_thread;
    struct backtrace_options options = {.thread = request->has_thread || thread ? &thread : NULL,
                                        .start = request->has_frame ? request->frame : 0,
                                        .max_frames = 1,
                                        .tasks = request->tasks,
                                        .arguments = true};
    struct stacks *stacks = stacks_new(&target->walks, &options, error);
    if (stacks)
        stacks_note_stop(stacks, target->source);
    bool is_listed = stacks && stacks_collect(stacks, &target->walks, &options, error) &&
                     stacks_list_values(stacks, &target->walks, request, listing, error);
    target_let_go(target);
    stacks_free(stacks);
    return is_listed;
}
