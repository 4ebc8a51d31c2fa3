#include "server/target/plans/leaps.h"

#include "server/target/internal.h"

static const struct {
    const char *name;
    enum leap leap;
} routines[LEAP_ROUTINES] = {
    {"*__cxa_begin_catch", LEAP_CATCH}, {"*longjmp", LEAP_JUMP},       {"*_longjmp", LEAP_JUMP},
    {"*siglongjmp", LEAP_JUMP},         {"*__longjmp_chk", LEAP_JUMP},
};

bool leaps_watch(struct target *target, struct leaps *leaps, struct error *error)
{
    for (size_t i = 0; i < LEAP_ROUTINES; i++) {
        struct goal *goal = &leaps->routines[i];
        if ((!goal->text && !goal_init(goal, routines[i].name, false, error)) ||
            !goal_locate(target, goal, error) ||
            (!goal_insert(target, goal, PLAN_STEP, URGENCY_SPARE, error) &&
             stub_is_broken(target->stub)))
            return false;
    }
    return true;
}

enum leap leaps_at(const struct leaps *leaps, uint64_t address)
{
    for (size_t i = 0; i < LEAP_ROUTINES; i++) {
        if (goal_site_at(&leaps->routines[i], address))
            return routines[i].leap;
    }
    return LEAP_NONE;
}

void leaps_free(struct leaps *leaps)
{
    for (size_t i = 0; i < LEAP_ROUTINES; i++)
        goal_free(&leaps->routines[i]);
}
