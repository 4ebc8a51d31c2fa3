#include "unwind/analysis/paths.h"

#include "unwind/analysis/routine.h"
#include "unwind/analysis/starts.h"
#include "unwind/row_cache.h"

/* For one frame, beside the limit on each path. */
enum { WAYS_IN_TRACED_LIMIT = 1 << 18 };

/* It is kept only as far as the row is used. */
struct path {
    struct code_address start;
    uint8_t link;
    uint8_t grade;       /* enum reach, or enum exit_kind */
    bool used_registers; /* so that it holds for this frame alone */
    size_t traced;
    struct row row;
};

void paths_init(struct paths *paths, struct attempt *attempt, const struct position *position)
{
    paths->attempt = attempt;
    paths->position = position;
    paths->traced = 0;
    paths->has_exits = paths->gave_first_exit = false;
}

void paths_free(struct paths *paths)
{
    if (paths->has_exits)
        exits_free(&paths->exits);
}

static const struct path *recall(const struct paths *paths, enum question question, uint64_t about)
{
    return row_cache_recall(paths->attempt, &paths->position->frame, question, about);
}

static void remember(const struct paths *paths, enum question question, uint64_t about,
                     const struct path *path)
{
    if (!path->used_registers)
        row_cache_remember(paths->attempt, &paths->position->frame, question, about, path,
                           offsetof(struct path, row) + row_size(&path->row));
}

/* No function builds a frame for its link after it has made a call. So a path that does has run on
 * past one that never returns, into the next function. */
static bool runs_into_another(struct code *code, const struct frame *frame,
                              const struct entry *entry)
{
    struct prologue_search search = prologues_before(code, frame);
    struct entry nearest;
    struct row row;
    if (!prologues_next(&search, &nearest) || nearest.at.address <= entry->at.address)
        return false;
    struct frame start = frame_stopped_at(frame, nearest.at.address);
    const struct arch *arch = code->attempt->arch;
    return entry_analyse(code, &start, entry, &row) == REACH_BY_CALLS &&
           !row_is_at_entry(arch, &row) &&
           entry_analyse(code, frame, &nearest, &row) >= REACH_BY_CALLS &&
           !row_leaves_link_in_place(&row) && row.cfa.offset > arch->cfa_bias;
}

/* `entry` may be NULL. */
static void follow_in(const struct paths *paths, const struct entry *entry, struct path *path)
{
    const struct frame *frame = &paths->position->frame;
    struct code code = code_around(paths->attempt, frame);
    code.registers = &paths->position->registers;
    row_init(&path->row, NO_SLOT, 0, NO_SLOT);
    path->start = entry ? entry->at : (struct code_address){0};
    path->link = entry ? entry->link : NO_SLOT;
    path->grade = (uint8_t)(entry ? entry_analyse(&code, frame, entry, &path->row) : REACH_NEVER);
    if (path->grade == REACH_BY_CALLS && !entry->ranges[0].size && entry->link != NO_SLOT &&
        runs_into_another(&code, frame, entry))
        path->grade = REACH_PERHAPS;
    path->traced = code.traced;
    path->used_registers = code.used_registers;
}

static uint8_t give(struct paths *paths, const struct path *path, struct row *row)
{
    paths->traced += path->traced;
    row_copy(row, &path->row);
    return path->grade;
}

enum reach paths_from_entry(struct paths *paths, const struct entry *entry, struct row *row)
{
    if (paths->traced >= WAYS_IN_TRACED_LIMIT)
        return REACH_PERHAPS;
    const struct path *known = recall(paths, ASKED_ENTRY_ROW, entry->at.address);
    if (known && known->start.isa == entry->at.isa && known->link == entry->link)
        return give(paths, known, row);
    struct path path;
    follow_in(paths, entry, &path);
    remember(paths, ASKED_ENTRY_ROW, entry->at.address, &path);
    return give(paths, &path, row);
}

enum reach paths_from_symbol(struct paths *paths, uint64_t *start, struct row *row)
{
    const struct path *known = recall(paths, ASKED_SYMBOL_ROW, 0);
    struct path path;
    if (!known) {
        struct code code = code_around(paths->attempt, &paths->position->frame);
        struct entry entry;
        follow_in(paths, entry_from_symbol(&code, &paths->position->frame, &entry) ? &entry : NULL,
                  &path);
        remember(paths, ASKED_SYMBOL_ROW, 0, known = &path);
    }
    *start = known->start.address;
    return give(paths, known, row);
}

static struct exits *open_exits(struct paths *paths)
{
    if (paths->has_exits)
        return &paths->exits;
    paths->has_exits = true;
    paths->code = code_around(paths->attempt, &paths->position->frame);
    exits_init(&paths->exits, &paths->code, &paths->position->frame);
    paths->exits.registers = paths->code.registers = &paths->position->registers;
    struct row given;
    if (paths->gave_first_exit)
        exits_next(&paths->exits, EXIT_BY_CALLS, &given);
    return &paths->exits;
}

/* The first way out nearly always serves. A stopped frame's may depend on its registers. */
enum exit_kind paths_next_exit(struct paths *paths, enum exit_kind worst, struct row *row)
{
    if (paths->position->frame.exact || paths->gave_first_exit)
        return exits_next(open_exits(paths), worst, row);
    const struct path *known = recall(paths, ASKED_EXIT_ROW, 0);
    struct path path;
    if (!known) {
        follow_in(paths, NULL, &path);
        path.grade = (uint8_t)exits_next(open_exits(paths), EXIT_BY_CALLS, &path.row);
        path.used_registers = paths->code.used_registers;
        remember(paths, ASKED_EXIT_ROW, 0, known = &path);
    }
    paths->gave_first_exit = true;
    return give(paths, known, row);
}
