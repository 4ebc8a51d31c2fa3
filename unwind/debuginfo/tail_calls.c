#include "unwind/debuginfo/tail_calls.h"

#include "unwind/debuginfo/call_sites.h"
#include "unwind/debuginfo/names.h"
#include "unwind/elf/twins.h"

#include <stdlib.h>
#include <string.h>

enum { CALL_BUDGET = 128 };

/* Tries every chain of tail calls that starts at some function, until it reaches the goal. */
struct search {
    struct image *images[2];
    struct code_place goal; /* an entry, as are all functions here */
    const char *goal_name;  /* may be NULL */
    struct code_place functions[TAIL_CALL_LIMIT];
    struct tail_calls path, found;
    size_t ways;
    unsigned budget;
    bool heeds_doubts; /* the first doubt ends the search */
    bool doubtful;     /* there may be ways that were not counted */
    bool out_of_memory;
};

static bool same_place(struct code_place a, struct code_place b)
{
    return a.image == b.image && a.address == b.address;
}

static bool names_twin_of_goal(const struct search *search, const char *name)
{
    struct twins twins = twins_at(search->goal.image, search->goal.address);
    for (size_t i = 0; i < twins.count; i++) {
        if (symbol_answers_to(twins.symbols[i].name, name))
            return true;
    }
    return false;
}

static bool is_shared(struct search *search, struct code_place function)
{
    bool shared;
    search->out_of_memory |= !names_are_shared(function.image, function.address, &shared);
    return shared;
}

static struct code_place find_callee(struct search *search, struct image *image,
                                     const struct call_site *site)
{
    struct code_place callee = {image, site->callee, NULL};
    if (site->callee != NO_FUNCTION || !site->callee_name)
        return callee;
    /* By far the most common case needs no search of the symbols. */
    if (search->goal_name && !search->path.count &&
        (strcmp(site->callee_name, search->goal_name) == 0 ||
         names_twin_of_goal(search, site->callee_name)))
        return search->goal;
    search->out_of_memory |=
        !call_sites_resolve(image, site->callee_name, site->pc - !site->exact, &callee.address);
    if (callee.address == NO_FUNCTION && search->images[0] != search->images[1]) {
        callee.image = search->images[image == search->images[0]];
        search->out_of_memory |=
            !call_sites_resolve(callee.image, site->callee_name, NO_FUNCTION, &callee.address);
    }
    return callee;
}

static struct code_place callee_of(struct search *search, struct image *image,
                                   const struct call_site *site)
{
    struct code_place callee = find_callee(search, image, site);
    if (site->callee_name && !site->is_of_twin && callee.address != NO_FUNCTION &&
        is_shared(search, callee)) {
        callee.twin = twins_keep_name(callee.image, site->callee_name);
        search->out_of_memory |= !callee.twin;
    }
    return callee;
}

static bool is_over(const struct search *search)
{
    return search->out_of_memory || search->ways > 1 || (search->doubtful && search->heeds_doubts);
}

static bool may_enter(const struct search *search, struct code_place function)
{
    for (size_t i = 0; i < search->path.count; i++) {
        if (same_place(search->functions[i], function))
            return false; /* a circle may have been gone round any number of times */
    }
    return function.address != NO_FUNCTION && search->path.count < TAIL_CALL_LIMIT;
}

static void explore(struct search *search, struct code_place function)
{
    if (!may_enter(search, function)) {
        search->doubtful = true;
        return;
    }
    struct array sites = {0};
    bool complete;
    search->out_of_memory |=
        !call_sites_of_tail_calls(function.image, function.address, &sites, &complete);
    search->doubtful |= !complete || sites.count > search->budget;
    size_t depth = search->path.count++;
    search->functions[depth] = function;
    for (size_t i = 0; i < sites.count && search->budget && !is_over(search); i++) {
        const struct call_site *site = (const struct call_site *)sites.items + i;
        search->doubtful |= !--search->budget;
        search->path.calls[depth] =
            (struct tail_call){{function.image, site->pc, function.twin}, site->exact};
        struct code_place next = callee_of(search, function.image, site);
        next.twin = next.twin && !is_shared(search, function) ? next.twin : NULL;
        search->path.callee = next.twin;
        if (!same_place(next, search->goal))
            explore(search, next);
        else if (search->ways++ == 0)
            search->found = search->path;
    }
    search->path.count--;
    call_sites_free(&sites);
}

static bool find_only_way(struct search *search, struct code_place first)
{
    if (same_place(first, search->goal)) {
        search->found.callee = first.twin;
        return true;
    }
    search->heeds_doubts = true;
    explore(search, first);
    if (is_over(search) || !search->ways)
        return false;
    /* A way from the goal back to itself would be a second one. */
    search->heeds_doubts = false;
    explore(search, search->goal);
    return !is_over(search);
}

bool tail_calls_find(struct code_place caller, struct code_place callee, struct tail_calls *found)
{
    found->count = 0;
    found->callee = NULL;
    found->arrive = false;
    struct call_site site;
    struct search search = {{caller.image, callee.image}, callee, .budget = CALL_BUDGET};
    bool done = call_sites_returning_to(caller.image, caller.address, caller.twin, &site);
    if (done && (site.callee_name || site.callee != NO_FUNCTION)) {
        done = call_sites_entry(callee.image, callee.address, &search.goal.address);
        if (done && search.goal.address != NO_FUNCTION) {
            const struct symbol *symbol =
                contents_symbol_at(image_contents(callee.image), search.goal.address);
            search.goal_name = symbol ? symbol->name : NULL;
            if (find_only_way(&search, callee_of(&search, caller.image, &site))) {
                *found = search.found;
                found->arrive = true;
            }
        }
    }
    free(site.callee_name);
    return done && !search.out_of_memory;
}

bool tail_calls_may_circle(struct code_place function, struct image *other, bool *may)
{
    struct search search = {
        {function.image, other}, function, .budget = CALL_BUDGET, .heeds_doubts = true};
    explore(&search, function);
    *may = search.ways || search.doubtful;
    return !search.out_of_memory;
}
