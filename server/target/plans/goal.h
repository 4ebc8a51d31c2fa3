/* One place, and where it lies among a target's modules. A function that takes an error may wait,
 * and its caller holds the lock of a live target, which is halted. */
#ifndef SERVER_TARGET_PLANS_GOAL_H
#define SERVER_TARGET_PLANS_GOAL_H

#include "server/modules/module.h"
#include "server/stub/breakpoints.h"
#include "server/target/plans/spelling.h"

struct finding;
struct place_search;
struct target;

struct site {
    struct point point;
    struct statement_view view;
};

/* A call of an indirect function's resolver. */
struct resolving {
    bool is_awaited;
    int64_t thread;
    struct point back;
};

/* Zero is none. */
struct goal {
    char *text; /* as it was asked for */
    struct place_parts parts;
    bool skips_prologue;
    struct array findings; /* one for each file that has been searched, since that is slow */
    bool has_choice;       /* of a resolver, among those */
    struct resolving resolving;

    /* As it was last located. */
    struct array sites;
    struct array resolvers; /* their points */
    unsigned line;
    bool is_complete; /* no library could add to it */
    bool is_stand_in; /* only the dynamic linker has it, as a private copy of malloc or the like */
};

/* Free it whatever happens. */
bool goal_init(struct goal *goal, const char *text, bool skips_prologue, struct error *error);
void goal_free(struct goal *goal);

/* Call modules_place() first. Finding nothing is no failure. */
bool goal_locate(struct target *target, struct goal *goal, struct error *error);
/* The same in one module, which may be NULL. */
bool goal_locate_in(struct target *target, struct goal *goal, const struct target_module *module,
                    struct error *error);

/* NULL if that file has not been searched. It may move when another is. */
struct finding *goal_finding(const struct goal *goal, const struct image *image);
/* Searches the file unless that is done. Its `finding` is NULL when out of memory. */
struct place_search goal_search(struct target *target, struct goal *goal, struct image *image);

/* Before there is a connection: fails if the given files are all that can be there, and lack it. */
bool goal_check_in_files(struct target *target, const char *text, struct error *error);

static inline bool goal_exists(const struct goal *goal)
{
    return goal->sites.count > 0 || goal->resolvers.count > 0;
}

/* Tells why it has no site, and gives false. */
bool goal_explain(const struct goal *goal, struct error *error);

const struct site *goal_site_at(const struct goal *goal, uint64_t address); /* or NULL */
bool goal_insert(struct target *target, const struct goal *goal, enum plan_role role,
                 enum urgency urgency, struct error *error);

/* The breakpoint for this code. `module` may be NULL. */
struct point point_at(const struct arch *arch, const struct module *module, struct code_address at);

#endif
