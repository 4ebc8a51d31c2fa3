/* The life of targets, the list of them, and those who watch it. */
#include "server/base/json.h"
#include "server/target/internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Holds a reference to each, oldest first. Those without an id are still being attached. */
static struct target *targets;
static int last_id;
static bool closed;
static struct state_watcher *watchers;

struct target *target_new(const char *name, struct error *error)
{
    struct target *target = calloc(1, sizeof *target);
    if (!target) {
        error_no_memory(error);
        return NULL;
    }
    target->references = 1;
    if ((target->name = strdup(name)) ? endpoint_parse(name, &target->endpoint, error)
                                      : error_no_memory(error))
        return target;
    target_release(target);
    return NULL;
}

struct target *target_retain(struct target *target)
{
    target->references++;
    return target;
}

void target_release(struct target *target)
{
    if (!target || --target->references > 0)
        return;
    walks_free(&target->walks);
    modules_free(&target->modules);
    places_free(&target->places);
    leaps_free(&target->leaps);
    source_free(target->source);
    free(target->name);
    free(target);
}

void targets_remove(struct target *target)
{
    for (struct target **link = &targets; *link; link = &(*link)->next) {
        if (*link == target) {
            *link = target->next;
            target_release(target);
            return;
        }
    }
}

static bool is_dead(const struct target *target)
{
    return target->source->stop.target && !target_is_alive(target);
}

static bool check_open(struct error *error)
{
    return !closed || error_set(error, ERROR_CANCELLED, "the server is shutting down");
}

static bool same_endpoint(const struct target *one, const struct target *other)
{
    return endpoint_equal(&one->endpoint, &other->endpoint) ||
           (*one->endpoint.real_path &&
            strcmp(one->endpoint.real_path, other->endpoint.real_path) == 0);
}

bool targets_reserve(struct target *target, struct error *error)
{
    endpoint_real_path(&target->endpoint, target->endpoint.real_path);
    size_t count = 0;
    struct target *oldest_dead = NULL;
    for (struct target *other = targets, *next; other; other = next) {
        next = other->next;
        if (!same_endpoint(other, target)) {
            count++;
            oldest_dead = !oldest_dead && is_dead(other) ? other : oldest_dead;
        } else if (is_dead(other)) {
            targets_remove(other);
        } else if (other->source->stop.target) {
            return error_set(error, ERROR_BUSY,
                             "%s is attached already, as target %d; use that, or detach it first",
                             target->name, other->source->stop.target);
        } else {
            return error_set(error, ERROR_BUSY, "%s is being attached already; wait for that",
                             target->name);
        }
    }
    if (count == TARGET_LIMIT && !oldest_dead)
        return error_set(error, ERROR_LIMIT, "%d targets are attached; detach one first",
                         TARGET_LIMIT);
    if (!check_open(error))
        return false;
    if (count == TARGET_LIMIT)
        targets_remove(oldest_dead);
    struct target **link = &targets;
    while (*link)
        link = &(*link)->next;
    *link = target;
    target_retain(target);
    return true;
}

bool targets_publish(struct target *target, struct error *error)
{
    if (!check_open(error))
        return false;
    target->source->stop.target = ++last_id;
    targets_announce(target);
    return true;
}

void targets_watch(struct state_watcher *watcher)
{
    watcher->next = watchers;
    watchers = watcher;
}

void targets_unwatch(struct state_watcher *watcher)
{
    struct state_watcher **link = &watchers;
    while (*link && *link != watcher)
        link = &(*link)->next;
    if (*link)
        *link = watcher->next;
}

void targets_announce(const struct target *target)
{
    if (!target->source->stop.target)
        return;
    for (const struct state_watcher *watcher = watchers; watcher; watcher = watcher->next)
        watcher->on_change(watcher->context, &target->source->stop);
}

/* Dead targets stay listed so that clients can learn their fate, but yield to a living one. */
static struct target *find_only(struct error *error)
{
    size_t counts[2] = {0, 0};
    struct target *found[2] = {NULL, NULL};
    for (struct target *target = targets; target; target = target->next) {
        if (target->source->stop.target) {
            counts[is_dead(target)]++;
            found[is_dead(target)] = target;
        }
    }
    size_t kind = counts[0] == 0;
    if (counts[kind] == 1)
        return found[kind];
    if (counts[kind] == 0)
        error_set(error, ERROR_NO_TARGET, "no target is attached; attach one first");
    else
        error_set(error, ERROR_NO_TARGET, "%zu targets are attached; name one with 'target'",
                  counts[0] + counts[1]);
    return NULL;
}

struct target *target_find(int64_t id, struct error *error)
{
    struct target *target = id ? targets : find_only(error);
    while (id && target && target->source->stop.target != id)
        target = target->next;
    if (target)
        target_retain(target);
    else if (id)
        error_set(error, ERROR_NO_TARGET, "there is no target %" PRId64 "; 'targets' lists them",
                  id);
    return target;
}

struct closing {
    struct target *target;
    bool stay;
    size_t *open_count;
    struct wait_queue *finished;
};

static void close_one(void *argument)
{
    struct closing *closing = argument;
    target_abandon(closing->target, leaving_for(closing->stay));
    target_release(closing->target);
    if (--*closing->open_count == 0)
        task_wake_all(closing->finished);
}

/* All at once, so that a stub that hangs keeps no other target halted. */
void targets_close(bool stay)
{
    struct closing closings[TARGET_LIMIT];
    struct wait_queue finished = {0};
    size_t count = 0, open_count;
    closed = true;
    for (struct target *target = targets; target; target = target->next) {
        if (target->source->stop.target) {
            closings[count++] =
                (struct closing){target_retain(target), stay, &open_count, &finished};
        }
    }
    open_count = count;
    task_shield();
    for (size_t i = 0; i < count; i++) {
        if (!task_spawn(close_one, &closings[i]))
            close_one(&closings[i]);
    }
    while (open_count > 0)
        task_wait(&finished, FOREVER);
    task_unshield();
}

json_t *target_summary(const struct target *target)
{
    const char *path = target->endpoint.real_path;
    bool adds_path = *path && strcmp(path, target->endpoint.place) != 0;
    json_t *summary = json_object();
    return json_finish(
        summary,
        json_put(summary, "target", json_integer(target->source->stop.target)) &&
            json_put_text(summary, "endpoint", target->name) &&
            json_put_text(summary, "path", adds_path ? path : NULL) &&
            json_put_text(summary, "arch", target->source->arch->name) &&
            json_put_text(summary, "state", target_state_name(target->source->stop.state)) &&
            (target_can_be_interrupted(target) ||
             json_put(summary, "cannotInterrupt", json_true())) &&
            (!target_was_found_halted(target) || json_put(summary, "foundHalted", json_true())));
}

json_t *targets_list(void)
{
    json_t *list = json_array();
    bool complete = true;
    for (const struct target *target = targets; complete && target; target = target->next)
        complete = !target->source->stop.target || json_push(list, target_summary(target));
    return json_wrap("targets", json_finish(list, complete));
}
