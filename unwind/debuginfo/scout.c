#include "unwind/debuginfo/scout.h"

#include "unwind/debuginfo/dwarf_view.h"
#include "unwind/elf/inflater.h"

enum { WORTH_A_THREAD = 512 << 10 }; /* bytes to inflate */

static size_t goal_in(const struct scout *scout, enum debug_section section)
{
    return (size_t)(scout->share * (double)scout->sections[section].whole.size);
}

static void approach(const struct scout *scout, enum debug_section section)
{
    if (scout->sections[section].inflater)
        inflater_approach(scout->sections[section].inflater, goal_in(scout, section));
}

static void *go_ahead(void *argument)
{
    const struct scout *scout = argument;
    if (scout->takes_abbreviations) {
        inflater_make_room(scout->sections[DEBUG_INFO].inflater, goal_in(scout, DEBUG_INFO));
        approach(scout, DEBUG_ABBREV);
    }
    approach(scout, DEBUG_STR);
    approach(scout, DEBUG_LINE);
    return NULL;
}

void scout_send(struct scout *scout, struct section *sections, uint64_t from, uint64_t to)
{
    const struct section *units = &sections[DEBUG_INFO];
    if (!units->inflater || to < from + WORTH_A_THREAD || to >= units->whole.size)
        return;
    /* Units that are not kept must be read as they pass, and need their abbreviations then. */
    *scout = (struct scout){.sections = sections,
                            .share = (double)to / (double)units->whole.size,
                            .takes_abbreviations = inflater_keeps_all(units->inflater)};
    scout->is_out = pthread_create(&scout->thread, NULL, go_ahead, scout) == 0;
    if (scout->takes_abbreviations) {
        approach(scout, DEBUG_INFO);
        scout_await(scout);
    }
}

void scout_await(struct scout *scout)
{
    if (scout->is_out)
        pthread_join(scout->thread, NULL);
    scout->is_out = false;
}
