/* Function breakpoints. They may be set before there is a target, or before their library is. */
#include "server/dap/session.h"

#include "server/base/json.h"

static const struct param breakpoint_fields[] = {
    {"name", PARAM_TEXT, "a function or an address", .required = true},
    {0},
};

const struct param function_breakpoint_arguments[] = {
    {"breakpoints", PARAM_LIST, "all that are wanted", .required = true},
    {0},
};

static json_t *describe(json_int_t id, enum place_state state)
{
    static const char *const reasons[] = {[PLACE_PENDING] = "pending", [PLACE_UNKNOWN] = "failed"};
    static const char *const messages[] = {
        [PLACE_PENDING] = "Not found yet; it may be in a library that is still to be loaded",
        [PLACE_UNKNOWN] = "No function has this name; check that its file has symbols"};
    return json_pack("{sI sb ss* ss*}", "id", id, "verified", state == PLACE_FOUND, "reason",
                     reasons[state], "message", messages[state]);
}

/* Hands the list to the target, if there is one, and gives what became of each. Ids count up from
 * the one after `last_id`. */
static json_t *apply(struct session *session, const json_t *wanted, json_int_t last_id,
                     struct error *error)
{
    struct place_request places[PLACE_LIMIT];
    size_t count = json_array_size(wanted);
    for (size_t i = 0; i < count; i++)
        places[i] = (struct place_request){.place = param_text(json_array_get(wanted, i), "name"),
                                           .state = PLACE_PENDING};
    if (session->target && !target_set_breakpoints(session->target, places, count, error))
        return NULL;
    error_no_memory(error);
    json_t *list = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < count; i++)
        complete = json_push(list, describe(++last_id, places[i].state));
    return json_finish(list, complete);
}

static bool check_wanted(const json_t *wanted, struct error *error)
{
    if (json_array_size(wanted) > PLACE_LIMIT)
        return error_set(error, ERROR_LIMIT, "at most %d breakpoints can be set; remove some",
                         PLACE_LIMIT);
    for (size_t i = 0; i < json_array_size(wanted); i++) {
        if (!params_check(breakpoint_fields, json_array_get(wanted, i), error))
            return false;
    }
    return true;
}

json_t *dap_set_function_breakpoints(struct session *session, json_t *arguments,
                                     struct error *error)
{
    json_t *wanted = param_value(arguments, "breakpoints");
    json_int_t last_id = session->stale_breakpoints + (json_int_t)json_array_size(session->places);
    json_t *list = check_wanted(wanted, error) ? apply(session, wanted, last_id, error) : NULL;
    if (!list)
        return NULL;
    json_decref(session->places);
    json_decref(session->breakpoints);
    session->places = json_incref(wanted);
    session->breakpoints = list;
    session->stale_breakpoints = last_id;
    return json_wrap("breakpoints", json_incref(list));
}

static bool all_verified(const json_t *breakpoints)
{
    for (size_t i = 0; i < json_array_size(breakpoints); i++) {
        if (!param_flag(json_array_get(breakpoints, i), "verified"))
            return false;
    }
    return true;
}

void breakpoints_review(struct session *session)
{
    if (all_verified(session->breakpoints))
        return;
    struct error error;
    json_t *list = apply(session, session->places, session->stale_breakpoints, &error);
    if (!list) {
        peer_say(&session->peer, error.message);
        return;
    }
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *breakpoint = json_array_get(list, i);
        if (!json_equal(breakpoint, json_array_get(session->breakpoints, i)))
            peer_event(&session->peer, "breakpoint",
                       json_pack("{ss sO}", "reason", "changed", "breakpoint", breakpoint));
    }
    json_decref(session->breakpoints);
    session->breakpoints = list;
}

/* No capability turns these off, and an editor gives up on an adapter that fails the request. */
json_t *dap_set_line_breakpoints(struct session *session, json_t *arguments, struct error *error)
{
    (void)session, (void)error;
    json_t *list = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < json_array_size(param_value(arguments, "breakpoints")); i++)
        complete =
            json_push(list, json_pack("{sb ss ss}", "verified", false, "reason", "failed",
                                      "message", "farstack stops at functions, not at lines"));
    return json_wrap("breakpoints", json_finish(list, complete));
}
