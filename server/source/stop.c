#include "server/source/stop.h"

#include "server/base/json.h"

#include <string.h>

const char *target_state_name(enum target_state state)
{
    static const char *const names[] = {[TARGET_RUNNING] = "running",
                                        [TARGET_STOPPED] = "stopped",
                                        [TARGET_EXITED] = "exited",
                                        [TARGET_DISCONNECTED] = "disconnected"};
    return names[state];
}

bool stop_put_outcome(json_t *object, const struct stop *stop)
{
    return json_put_text(object, "place", *stop->place ? stop->place : NULL) &&
           json_put_text(object, "signal", *stop->signal ? stop->signal : NULL) &&
           (stop->state != TARGET_EXITED ||
            json_put(object, "exitCode", json_integer(stop->exit_code)));
}

static const char *const reasons[] = {[STOP_NONE] = NULL,         [STOP_ATTACH] = "attach",
                                      [STOP_SIGNAL] = "signal",   [STOP_BREAKPOINT] = "breakpoint",
                                      [STOP_STEP] = "step",       [STOP_INTERRUPT] = "interrupt",
                                      [STOP_TIMEOUT] = "timeout", [STOP_EXIT] = "exit",
                                      [STOP_FAULT] = "fault"};

const char *stop_reason_name(enum stop_reason reason)
{
    return reasons[reason];
}

enum stop_reason stop_reason_named(const char *name)
{
    for (size_t i = STOP_NONE + 1; i < sizeof reasons / sizeof *reasons; i++) {
        if (strcmp(reasons[i], name) == 0)
            return (enum stop_reason)i;
    }
    return STOP_NONE;
}

json_t *stop_to_json(const struct stop *stop)
{
    json_t *object = json_object();
    return json_finish(object,
                       json_put(object, "target", json_integer(stop->target)) &&
                           json_put_text(object, "state", target_state_name(stop->state)) &&
                           json_put(object, "stop", json_integer((json_int_t)stop->count)) &&
                           json_put_text(object, "reason", reasons[stop->reason]) &&
                           (stop->state != TARGET_STOPPED ||
                            json_put(object, "thread", json_integer(stop->thread))) &&
                           stop_put_outcome(object, stop));
}
