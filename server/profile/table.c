/* The hottest functions, for a terminal. */
#include "server/base/escape.h"
#include "server/profile/formats.h"
#include "server/profile/tally.h"

#include <inttypes.h>

enum { ROW_LIMIT = 30 };

struct row {
    const struct function *function;
    uint64_t self, total;
    const void *counted_in; /* the last stack, so that recursion counts once */
};

static void count_stack(const struct chart *chart, void *entry, struct row *rows)
{
    size_t length = tally_key_length(entry);
    for (size_t i = 0; i < length; i++) {
        struct row *row = &rows[chart->function_of[tally_key_at(entry, i)]];
        if (row->counted_in != entry)
            row->total += (uint64_t)tally_count(entry);
        row->counted_in = entry;
        if (i + 1 == length)
            row->self += (uint64_t)tally_count(entry);
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->self != b->self)
        return a->self > b->self ? -1 : 1;
    if (a->total != b->total)
        return a->total > b->total ? -1 : 1;
    return strcmp(a->function->label, b->function->label);
}

static void put_row(FILE *stream, const struct row *row, uint64_t whole)
{
    const struct profile_frame *frame = &row->function->frame;
    fprintf(stream, "%5.1f%% %5.1f%% %8" PRIu64 "  %s", percent(row->self, whole),
            percent(row->total, whole), row->self, row->function->label);
    if (frame->module && *frame->name != '[') {
        fputs(" (", stream);
        put_escaped(stream, frame->module);
        fputc(')', stream);
    }
    fputc('\n', stream);
}

bool write_table(FILE *stream, const struct chart *chart)
{
    const struct profile *profile = chart->profile;
    size_t count = chart->function_count;
    struct row *rows = calloc(count + 1, sizeof *rows);
    if (!rows)
        return false;
    for (size_t i = 0; i < count; i++)
        rows[i].function = &chart->functions[i];
    for (void *entry = json_object_iter(profile->stacks); entry;
         entry = json_object_iter_next(profile->stacks, entry))
        count_stack(chart, entry, rows);
    qsort(rows, count, sizeof *rows, compare_rows);
    fprintf(stream, "%s\n\n  Self  Total  Samples  Function\n",
            profile_summary(&profile->totals).text);
    for (size_t i = 0; i < count && i < ROW_LIMIT; i++)
        put_row(stream, &rows[i], profile->stack_total);
    if (count > ROW_LIMIT)
        fprintf(stream, "and %zu more; a flame graph (.svg) shows them all\n", count - ROW_LIMIT);
    free(rows);
    return true;
}
