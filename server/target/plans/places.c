#include "server/target/plans/places.h"

#include "server/loop/pool.h"
#include "server/target/internal.h"
#include "server/target/plans/indirect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct wanted_place {
    struct goal goal;
    struct place_request status; /* others may read it while the goal is being located */
    struct error problem;        /* unless it is found */
    bool has_failed;
    bool was_found;
    uint64_t hit_at; /* the count of that stop */
};

static void list_free(struct place_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        goal_free(&list->items[i].goal);
    free(list->items);
    *list = (struct place_list){0};
}

static bool list_reserve(struct place_list *list, size_t count, struct error *error)
{
    *list = (struct place_list){0};
    if (count > PLACE_LIMIT)
        error_set(error, ERROR_LIMIT, "at most %d places can be set; ask for fewer", PLACE_LIMIT);
    else if (!(list->items = calloc(count + 1, sizeof *list->items)))
        error_no_memory(error);
    return list->items;
}

/* An editor sets them all at each change, as `watch` does at each event, and a search is slow. */
static bool list_add(struct place_list *list, const char *text, bool skips_prologue,
                     struct place_list *earlier, struct error *error)
{
    struct wanted_place *place = &list->items[list->count++];
    place->status = (struct place_request){.state = PLACE_PENDING};
    for (size_t i = 0; i < earlier->count; i++) {
        struct goal *goal = &earlier->items[i].goal;
        if (goal->text && strcmp(goal->text, text) == 0 && goal->skips_prologue == skips_prologue) {
            place->goal = *goal;
            *goal = (struct goal){0};
            return true;
        }
    }
    return goal_init(&place->goal, text, skips_prologue, error);
}

void places_free(struct places *places)
{
    list_free(&places->until);
    list_free(&places->spent);
    list_free(&places->lasting);
    goal_free(&places->loader);
}

/* Those of this run come first. NULL past the last. */
static struct wanted_place *place_at(const struct places *places, size_t index)
{
    if (index < places->until.count)
        return &places->until.items[index];
    index -= places->until.count;
    return index < places->lasting.count ? &places->lasting.items[index] : NULL;
}

struct import_search {
    const struct module_list *list;
    bool found;
};

static void find_dlopen(void *argument)
{
    struct import_search *search = argument;
    for (size_t i = 0; i < search->list->count && !search->found; i++) {
        struct image *image = search->list->modules[i]->image;
        search->found = !image || !image_info(image)->path
                            ? !search->list->modules[i]->has_no_file
                            : image_imports(image, "dlopen") || image_imports(image, "dlmopen");
    }
}

/* Whether a library may still come. */
static bool may_load_more(const struct module_list *list)
{
    if (!list->interpreter)
        return false;
    struct import_search search = {.list = list, .found = !list->started};
    if (!search.found)
        pool_run(find_dlopen, &search);
    return search.found;
}

/* The watch stays after a find, since that library may be unloaded and loaded again. */
static bool locate_loader(struct target *target, bool is_needed, struct error *error)
{
    struct goal *loader = &target->places.loader;
    loader->sites.count = 0;
    return !is_needed || !may_load_more(&target->modules) ||
           ((loader->text || goal_init(loader, "*_dl_debug_state", false, error)) &&
            goal_locate_in(target, loader, target->modules.interpreter, error));
}

/* A lasting one that cannot be had is no reason to lose the others. */
static bool give_up_on(struct target *target, size_t index, const struct error *error)
{
    struct wanted_place *place = place_at(&target->places, index);
    place->has_failed = true;
    place->status = (struct place_request){.state = PLACE_UNKNOWN};
    place->problem = *error;
    place->goal.sites.count = place->goal.resolvers.count = 0;
    return index >= target->places.until.count && !stub_is_broken(target->stub) &&
           error->kind != ERROR_CANCELLED && error->kind != ERROR_INTERNAL;
}

static void note_status(struct wanted_place *place, bool watches_loader)
{
    const struct goal *goal = &place->goal;
    const struct site *sites = goal->sites.items;
    bool may_come = (!goal->is_complete && watches_loader) || goal->resolvers.count > 0;
    place->was_found |= goal_exists(goal);
    if (goal->sites.count && !(goal->is_stand_in && may_come)) {
        place->status = (struct place_request){
            .state = PLACE_FOUND, .address = sites->point.address, .line = goal->line};
    } else if (!place->has_failed) {
        place->status = (struct place_request){.state = may_come ? PLACE_PENDING : PLACE_UNKNOWN};
        goal_explain(goal, &place->problem);
    }
}

static bool locate_all(struct target *target, struct error *error)
{
    struct places *places = &target->places;
    struct wanted_place *place;
    bool needs_loader = false;
    if (place_at(places, 0) && !modules_place(&target->modules, target->source, error))
        return false;
    for (size_t i = 0; (place = place_at(places, i)); i++) {
        place->has_failed = false;
        if (!(goal_locate(target, &place->goal, error) &&
              indirect_read_slots(target, &place->goal, error)) &&
            !give_up_on(target, i, error))
            return false;
        needs_loader |= !place->goal.is_complete && !place->has_failed;
    }
    if (!locate_loader(target, needs_loader, error))
        return false;
    for (size_t i = 0; (place = place_at(places, i)); i++)
        note_status(place, places->loader.sites.count > 0);
    return true;
}

static bool is_wanted(const void *context, uint64_t address)
{
    const struct places *places = context;
    const struct wanted_place *place;
    for (size_t i = 0; (place = place_at(places, i)); i++) {
        if (goal_site_at(&place->goal, address) || indirect_watches(&place->goal, address))
            return true;
    }
    return goal_site_at(&places->loader, address);
}

static bool insert_all(struct target *target, struct error *error)
{
    struct places *places = &target->places;
    const struct wanted_place *place;
    breakpoints_keep(target->stub, PLAN_PLACES, is_wanted, places);
    for (size_t i = 0; (place = place_at(places, i)); i++) {
        if (goal_insert(target, &place->goal, PLAN_PLACES, URGENCY_NEEDED, error) &&
            indirect_insert(target, &place->goal, PLAN_PLACES, error))
            continue;
        if (!give_up_on(target, i, error))
            return false;
        breakpoints_keep(target->stub, PLAN_PLACES, is_wanted, places);
    }
    return goal_insert(target, &places->loader, PLAN_PLACES, URGENCY_NEEDED, error);
}

/* A misspelt name must not pass for a function that is not called. */
static bool check_until(const struct places *places, struct error *error)
{
    for (size_t i = 0; i < places->until.count; i++) {
        if (places->until.items[i].status.state == PLACE_UNKNOWN) {
            *error = places->until.items[i].problem;
            return false;
        }
    }
    return true;
}

/* It changes with what a client is told of the lasting ones. */
static uint64_t summarise(const struct place_list *list)
{
    uint64_t summary = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct place_request status = list->items[i].status;
        summary = ((summary * 31 + status.state) * 31 + status.line) * 31 + status.address;
    }
    return summary;
}

/* Brings the breakpoints up to date with the modules. */
static bool aim(struct target *target, bool insists, struct error *error)
{
    struct places *places = &target->places;
    uint64_t before = summarise(&places->lasting);
    bool aimed = locate_all(target, error) && (!insists || check_until(places, error)) &&
                 insert_all(target, error);
    if (places->on_change && summarise(&places->lasting) != before)
        places->on_change(places->context);
    return aimed;
}

static void forget_resolving(struct places *places)
{
    struct wanted_place *place;
    for (size_t i = 0; (place = place_at(places, i)); i++)
        place->goal.resolving.is_awaited = false;
}

/* An address means nothing in another program. */
static bool follow_exec(struct target *target, struct error *error)
{
    struct place_list *until = &target->places.until;
    forget_resolving(&target->places);
    for (size_t i = until->count; i-- > 0;) {
        struct goal *goal = &until->items[i].goal;
        if (!goal->parts.file && !goal->parts.function) {
            goal_free(goal);
            until->items[i] = until->items[--until->count];
        }
    }
    return aim(target, false, error);
}

static bool decide(void *context, const struct event *event, struct decision *decision,
                   struct error *error)
{
    struct target *target = context;
    struct wanted_place *place;
    if (event->kind == EVENT_EXEC)
        return follow_exec(target, error);
    for (size_t i = 0; (place = place_at(&target->places, i)); i++) {
        if (!indirect_take(target, &place->goal, event, error))
            return false;
        const struct site *site = goal_site_at(&place->goal, event->pc);
        if (!site)
            continue;
        place->hit_at = target->source->stop.count + 1;
        if (decision->reason)
            continue;
        *decision = (struct decision){.reason = STOP_BREAKPOINT, .view = site->view};
        snprintf(decision->place, sizeof decision->place, "%s", place->goal.text);
        target->places.is_reached = true;
    }
    return decision->reason || aim(target, true, error);
}

static void end(void *context, bool is_in_order)
{
    struct target *target = context;
    struct places *places = &target->places;
    for (size_t i = 0; is_in_order && !places->is_reached && i < places->until.count; i++) {
        const struct place_parts *parts = &places->until.items[i].goal.parts;
        if (!places->until.items[i].was_found)
            warn(&target->source->warnings, "noSymbol",
                 "no library with a %s named %s was loaded; check the name and --sysroot",
                 parts->function ? "function" : "source file",
                 parts->function ? parts->function : parts->file);
    }
    places->is_reached = false;
    forget_resolving(places);
    if (places->until.items) {
        list_free(&places->spent);
        places->spent = places->until;
        places->until = (struct place_list){0};
    }
}

static void follow(struct target *target)
{
    plan_follow(target->stub, PLAN_PLACES,
                (struct plan){.decide = decide, .end = end, .context = target});
}

bool places_plan(struct target *target, const struct resume_options *options, struct error *error)
{
    struct places *places = &target->places;
    struct place_list old = places->until, fresh;
    if (!options->until_count && !places->lasting.count)
        return true;
    follow(target);
    if (!options->until_count)
        return aim(target, false, error);
    bool listed = list_reserve(&fresh, options->until_count, error);
    for (size_t i = 0; listed && i < options->until_count; i++)
        listed =
            list_add(&fresh, options->until[i], options->skips_prologue, &places->spent, error);
    places->until = fresh;
    if (listed && aim(target, true, error)) {
        list_free(&old);
        return true;
    }
    list_free(&places->until);
    places->until = old;
    struct error ignored;
    if (target->source->stop.state == TARGET_RUNNING)
        aim(target, false, &ignored);
    return false;
}

/* A stopped target gets them too for a moment, to learn which the stub refuses. */
static bool set_lasting(struct target *target, const struct place_request *requests, size_t count,
                        struct error *error)
{
    struct places *places = &target->places;
    struct place_list old = places->lasting;
    bool set = list_reserve(&places->lasting, count, error);
    for (size_t i = 0; set && i < count; i++)
        set = list_add(&places->lasting, requests[i].place, true, &old, error);
    list_free(&old);
    set = set && locate_all(target, error) && insert_all(target, error);
    if (!set)
        list_free(&places->lasting);
    bool is_running = target->source->stop.state == TARGET_RUNNING;
    breakpoints_keep(target->stub, PLAN_PLACES, is_running ? is_wanted : NULL, places);
    if (is_running)
        follow(target);
    return set;
}

bool target_set_breakpoints(struct target *target, struct place_request *places, size_t count,
                            struct error *error)
{
    if (count == 0 && target->places.lasting.count == 0)
        return true;
    if (!target_check_live(target, error) || !target_hold(target, error))
        return false;
    bool set = target_check_unshared(target, error) && set_lasting(target, places, count, error);
    target_let_go(target);
    if (set)
        target_review_breakpoints(target, places, count);
    return set;
}

void target_review_breakpoints(const struct target *target, struct place_request *places,
                               size_t count)
{
    const struct place_list *lasting = &target->places.lasting;
    const struct stop *stop = &target->source->stop;
    for (size_t i = 0; i < count && i < lasting->count; i++) {
        const char *text = places[i].place;
        places[i] = lasting->items[i].status;
        places[i].message =
            places[i].state == PLACE_FOUND ? NULL : lasting->items[i].problem.message;
        places[i].place = text;
        places[i].is_hit = stop->state == TARGET_STOPPED && lasting->items[i].hit_at == stop->count;
    }
}

void target_watch_breakpoints(struct target *target, void (*on_change)(void *context),
                              void *context)
{
    target->places.on_change = on_change;
    target->places.context = context;
}
