#include "unwind/debuginfo/by_line.h"

#include "unwind/debuginfo/names_state.h"
#include "unwind/debuginfo/source_path.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { NUMBER_LIMIT = 8, LOOK_BACK = 256 };

struct candidate {
    uint64_t address;
    unsigned file;
};

/* The line tables tell which functions to look at. Only their headers are read, but for those that
 * name the file, and nothing is kept. */
struct scan {
    struct line_search *search;
    struct debug_info *info;
    struct line_header header;
    uint64_t numbers[NUMBER_LIMIT]; /* of the file, in that header */
    size_t number_count;
    unsigned line; /* the best so far */
    struct array candidates;
};

static void consider_row(void *context, const struct line_row *row)
{
    struct scan *scan = context;
    struct candidate candidate = {row->address, (unsigned)row->position.file};
    bool is_in_file = false;
    for (size_t i = 0; i < scan->number_count; i++)
        is_in_file |= scan->numbers[i] == row->position.file;
    if (!is_in_file || !row->is_statement || row->position.line < scan->search->line ||
        row->position.line > scan->line)
        return;
    if (row->position.line < scan->line)
        scan->candidates.count = 0;
    scan->line = row->position.line;
    debug_info_allocated(scan->info, array_push(&scan->candidates, &candidate, sizeof candidate));
}

static void scan_unit(struct scan *scan, Dwarf_Die *root)
{
    struct line_search *search = scan->search;
    scan->number_count = 0;
    for (size_t i = 0; i < scan->header.files.count && scan->number_count < NUMBER_LIMIT; i++) {
        if (strcmp(line_header_base_name(&scan->header, i), search->base_name) != 0)
            continue;
        char *path = line_header_path(&scan->header, scan->info, i);
        if (path && search->is_meant(search->context, path))
            scan->numbers[scan->number_count++] = i;
        free(path);
    }
    if (!scan->number_count)
        return;
    const char *own = debug_info_name(scan->info, root);
    search->has_file = true;
    search->is_included |= !own || strcmp(source_base_name(own), search->base_name) != 0;
    lines_visit_all(&scan->header, scan->info, consider_row, scan);
}

static void scan_units(struct names_state *state, void *context)
{
    struct scan *scan = context;
    struct debug_info *info = scan->info = &state->info;
    Dwarf_Die root;
    for (uint64_t offset = 0, end; info->view.dwarf && debug_info_root(info, offset, &root, &end);
         offset = end) {
        if (line_header_read(&scan->header, info, &root))
            scan_unit(scan, &root);
        line_header_free(&scan->header);
        scan->header = (struct line_header){0};
        debug_info_return_unit(info, offset);
    }
}

static bool is_on(const struct statement *statement, struct line_position line)
{
    return statement->position.file == line.file && statement->position.line == line.line;
}

/* Whether the code before it, inlined calls aside, is of the same line. */
static bool continues(const struct outline *outline, size_t index)
{
    const struct statement *statement = outline_statement(outline, index);
    for (size_t i = index; i-- > 0 && index - i < LOOK_BACK;) {
        const struct statement *before = outline_statement(outline, i);
        bool is_on_line = is_on(before, statement->position);
        if (before->scope == statement->scope || statement->scope == NO_SCOPE ||
            (is_on_line && before->scope == NO_SCOPE && i + 1 == index))
            return is_on_line;
    }
    return false;
}

/* The parts of a loop's heading, or of a long expression, begin in other columns. */
static bool is_worth_stop(const struct statement *statement, const struct statement *chosen,
                          size_t count)
{
    if (count == 0 ||
        (statement->position.column && statement->position.column == chosen->position.column))
        return true;
    for (size_t i = 0; i < count; i++) {
        if (chosen[i].scope == statement->scope)
            return false;
    }
    return statement->scope != NO_SCOPE;
}

/* A cold part may lie before the entry, so that comes last. */
static bool choose(const struct outline *outline, struct line_position line, struct array *chosen)
{
    size_t first = chosen->count, count = outline->statements.count;
    size_t entry = outline_count_before(outline, outline->entry);
    for (size_t turn = 0; turn < count; turn++) {
        size_t index = (entry + turn) % count;
        const struct statement *statement = outline_statement(outline, index);
        if (is_on(statement, line) && !continues(outline, index) &&
            is_worth_stop(statement,
                          chosen->count > first ? (struct statement *)chosen->items + first : NULL,
                          chosen->count - first) &&
            !array_push(chosen, statement, sizeof *statement))
            return false;
    }
    const struct statement *body = outline_first_of_body(outline);
    for (size_t i = first; body && i < chosen->count; i++) {
        struct statement *statement = (struct statement *)chosen->items + i;
        if (statement->address >= outline->entry && statement->address < outline->body)
            *statement = *body;
    }
    return true;
}

/* An outline also knows the lines that have no row. */
static bool search_function(const struct outline *outline, unsigned file, unsigned *best,
                            struct line_search *search)
{
    for (size_t i = 0; i < outline->statements.count; i++) {
        struct line_position position = outline_statement(outline, i)->position;
        if (position.file == file && position.line >= search->line && position.line < *best) {
            *best = position.line;
            search->statements.count = 0;
        }
    }
    return choose(outline, (struct line_position){file, *best, 0}, &search->statements);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

bool image_find_line(struct image *image, const struct arch *arch, struct line_search *search,
                     size_t limit)
{
    struct scan scan = {.search = search, .line = UINT_MAX};
    struct outline outline = {0};
    bool done = names_state_run(image, scan_units, &scan);
    struct candidate *candidates = scan.candidates.items;
    if (candidates)
        qsort(candidates, scan.candidates.count, sizeof *candidates, compare_candidates);
    for (size_t i = 0;
         done && candidates && i < scan.candidates.count && search->statements.count <= limit;
         i++) {
        if (outline_scope_at(&outline, candidates[i].address) != NO_SCOPE)
            continue;
        outline_free(&outline);
        done = outline_find(image, arch, candidates[i].address, &outline) &&
               search_function(&outline, candidates[i].file, &scan.line, search);
    }
    outline_free(&outline);
    line_header_free(&scan.header);
    free(candidates);
    return done;
}
