/* Breakpoints. They may be set before there is a target, or before their library is. One that
 * cannot be set says why, and fails no request: an editor would give up on the session. */
#include "server/dap/session.h"

#include "server/base/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum kind { AT_LINE, AT_FUNCTION, AT_INSTRUCTION };

/* A request replaces one group: the lines of one file, or all of another kind. */
struct group {
    enum kind kind;
    json_t *file; /* NULL but for lines */
};

struct breakpoint {
    int64_t id;
    struct group group;
    json_t *place;       /* a string, unless it is refused */
    const char *refusal; /* may be NULL */
    json_t *told;        /* as the editor knows it; NULL until the response */
};

static const struct param *const fields[] = {
    [AT_LINE] =
        (const struct param[]){
            {"line", PARAM_INTEGER, "a line's number", .required = true, .most = INT32_MAX}, {0}},
    [AT_FUNCTION] = (const struct param[]){{"name", PARAM_TEXT, "a function or an address",
                                            .required = true, .may_be_empty = true},
                                           {0}},
    [AT_INSTRUCTION] =
        (const struct param[]){
            {"instructionReference", PARAM_ADDRESS, "an address", .required = true},
            {"offset", PARAM_INTEGER, "what to add to it", .least = INT64_MIN},
            {0}},
};

static struct breakpoint *breakpoint_at(const struct breakpoints *all, size_t index)
{
    return (struct breakpoint *)all->list.items + index;
}

static void breakpoint_free(struct breakpoint *breakpoint)
{
    json_decref(breakpoint->group.file);
    json_decref(breakpoint->place);
    json_decref(breakpoint->told);
}

void breakpoints_free(struct breakpoints *breakpoints)
{
    for (size_t i = 0; i < breakpoints->list.count; i++)
        breakpoint_free(breakpoint_at(breakpoints, i));
    free(breakpoints->list.items);
}

/* Those that are not refused, in their order, as yet pending. Gives their number. */
static size_t list_places(const struct breakpoints *all, struct place_request places[PLACE_LIMIT])
{
    size_t count = 0;
    for (size_t i = 0; i < all->list.count; i++) {
        const struct breakpoint *each = breakpoint_at(all, i);
        if (!each->refusal)
            places[count++] = (struct place_request){.place = json_string_value(each->place),
                                                     .state = PLACE_PENDING,
                                                     .message = "the target has yet to start"};
    }
    return count;
}

static json_t *describe(const struct session *session, const struct breakpoint *breakpoint,
                        const struct place_request *place)
{
    bool is_found = place->state == PLACE_FOUND;
    json_t *entry = json_pack("{sI sb}", "id", (json_int_t)breakpoint->id, "verified", is_found);
    if (!is_found)
        return json_finish(
            entry,
            json_put_text(entry, "reason", place->state == PLACE_PENDING ? "pending" : "failed") &&
                json_put_text(entry, "message", place->message));
    bool has_line = breakpoint->group.file && place->line;
    return json_finish(
        entry,
        json_put(entry, "instructionReference", json_address(place->address)) &&
            (!has_line ||
             json_put(entry, "line", json_integer(place->line - session->origin.lines_from_0))));
}

/* Notes what has become of each, and sends an event for those of which the editor knew otherwise.
 * False when out of memory. */
static bool take_news(struct session *session, const struct place_request *places)
{
    for (size_t i = 0; i < session->breakpoints.list.count; i++) {
        struct breakpoint *each = breakpoint_at(&session->breakpoints, i);
        struct place_request refused = {.state = PLACE_UNKNOWN, .message = each->refusal};
        json_t *news = describe(session, each, each->refusal ? &refused : places++);
        if (!news)
            return false;
        if (each->told && !json_equal(news, each->told))
            peer_event(&session->peer, "breakpoint",
                       json_pack("{ss sO}", "reason", "changed", "breakpoint", news));
        json_decref(each->told);
        each->told = news;
    }
    return true;
}

/* After a failure, the next stop tries again. */
static bool update(struct session *session)
{
    struct breakpoints *all = &session->breakpoints;
    struct place_request *places = calloc(PLACE_LIMIT, sizeof *places);
    if (!places)
        return false;
    struct error error;
    size_t count = list_places(all, places);
    if (all->are_set) {
        target_review_breakpoints(session->target, places, count);
    } else if (session->target) {
        all->are_set = target_set_breakpoints(session->target, places, count, &error);
        for (size_t i = 0; !all->are_set && i < count; i++)
            places[i] = (struct place_request){.state = PLACE_UNKNOWN, .message = error.message};
    }
    bool complete = take_news(session, places);
    free(places);
    return complete;
}

void breakpoints_review(struct session *session)
{
    /* With none, and none that are to go, the target is not troubled. */
    if (session->breakpoints.last_id && !update(session))
        channel_send(session->peer.channel, NULL);
}

static void pass_on_news(struct session *session, json_t *data)
{
    (void)data;
    if (task_cancelled())
        return;
    session->breakpoints.have_moved = false;
    breakpoints_review(session);
}

void breakpoints_on_change(void *context)
{
    struct session *session = context;
    if (!session->breakpoints.have_moved)
        session->breakpoints.have_moved = job_start(session, pass_on_news, json_null(), true);
}

bool breakpoints_put_hits(const struct session *session, json_t *event)
{
    static const char *const reasons[] = {[AT_LINE] = "breakpoint",
                                          [AT_FUNCTION] = "function breakpoint",
                                          [AT_INSTRUCTION] = "instruction breakpoint"};
    const struct breakpoints *all = &session->breakpoints;
    if (!all->are_set)
        return true;
    struct place_request *places = calloc(PLACE_LIMIT, sizeof *places), *place = places;
    if (!places)
        return false;
    target_review_breakpoints(session->target, places, list_places(all, places));
    json_t *ids = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < all->list.count; i++) {
        const struct breakpoint *each = breakpoint_at(all, i);
        if (!each->refusal && place++->is_hit)
            complete = json_push(ids, json_integer(each->id)) &&
                       json_put_text(event, "reason", reasons[each->group.kind]);
    }
    free(places);
    return json_put(event, "hitBreakpointIds", json_finish(ids, complete));
}

static bool has_text(const json_t *wanted, const char *name)
{
    return json_string_length(param_value(wanted, name)) > 0;
}

/* To stop where the user asked not to would mislead. */
static const char *refusal_of(struct group group, const json_t *wanted, size_t places_so_far)
{
    if (has_text(wanted, "condition") || has_text(wanted, "hitCondition"))
        return "farstack has no conditions or hit counts; remove it, and this will stop each time";
    if (has_text(wanted, "logMessage"))
        return "farstack has no logpoints; remove the message, and this will stop";
    if (group.kind == AT_LINE && !plain_text(group.file))
        return "this source has no path; save it first";
    if (group.kind == AT_FUNCTION && !has_text(wanted, "name"))
        return "it has no name; give a function or an address";
    return places_so_far < PLACE_LIMIT ? NULL : "there are too many breakpoints; remove some";
}

static json_t *place_of(const struct session *session, struct group group, const json_t *wanted)
{
    if (group.kind == AT_LINE)
        return json_sprintf("%s:%" PRId64, json_string_value(group.file),
                            param_integer(wanted, "line") + session->origin.lines_from_0);
    if (group.kind == AT_FUNCTION)
        return json_incref(param_value(wanted, "name"));
    return json_sprintf("*0x%" PRIx64, param_address(wanted, "instructionReference") +
                                           (uint64_t)param_integer(wanted, "offset"));
}

/* Gives the number of places that are left. */
static size_t remove_group(struct breakpoints *all, struct group group)
{
    size_t kept = 0, places = 0;
    for (size_t i = 0; i < all->list.count; i++) {
        struct breakpoint *each = breakpoint_at(all, i);
        if (each->group.kind == group.kind &&
            (each->group.file == group.file || json_equal(each->group.file, group.file))) {
            breakpoint_free(each);
        } else {
            places += !each->refusal;
            *breakpoint_at(all, kept++) = *each;
        }
    }
    all->list.count = kept;
    return places;
}

static bool replace_group(struct session *session, struct group group, const json_t *wanted)
{
    struct breakpoints *all = &session->breakpoints;
    size_t places = remove_group(all, group);
    all->are_set = false;
    for (size_t i = 0; i < json_array_size(wanted); i++) {
        const json_t *each = json_array_get(wanted, i);
        const char *refusal = refusal_of(group, each, places);
        struct breakpoint breakpoint = {++all->last_id, group, .refusal = refusal,
                                        .place = refusal ? NULL : place_of(session, group, each)};
        json_incref(group.file);
        if (!(refusal || breakpoint.place) ||
            !array_push(&all->list, &breakpoint, sizeof breakpoint)) {
            breakpoint_free(&breakpoint);
            return false;
        }
        places += !refusal;
    }
    return true;
}

static json_t *set_group(struct session *session, struct group group, const json_t *arguments,
                         struct error *error)
{
    const struct breakpoints *all = &session->breakpoints;
    const json_t *wanted = param_value(arguments, "breakpoints");
    size_t count = json_array_size(wanted);
    for (size_t i = 0; i < count; i++) {
        if (!params_check(fields[group.kind], json_array_get(wanted, i), error))
            return NULL;
    }
    json_t *list = json_array();
    bool complete = replace_group(session, group, wanted) && (!all->last_id || update(session));
    for (size_t i = all->list.count - count; complete && i < all->list.count; i++)
        complete = json_push(list, json_incref(breakpoint_at(all, i)->told));
    return json_wrap("breakpoints", json_finish(list, complete));
}

json_t *dap_set_line_breakpoints(struct session *session, json_t *arguments, struct error *error)
{
    json_t *path = param_value(param_value(arguments, "source"), "path");
    return set_group(session, (struct group){AT_LINE, path}, arguments, error);
}

json_t *dap_set_function_breakpoints(struct session *session, json_t *arguments,
                                     struct error *error)
{
    return set_group(session, (struct group){.kind = AT_FUNCTION}, arguments, error);
}

json_t *dap_set_instruction_breakpoints(struct session *session, json_t *arguments,
                                        struct error *error)
{
    return set_group(session, (struct group){.kind = AT_INSTRUCTION}, arguments, error);
}
