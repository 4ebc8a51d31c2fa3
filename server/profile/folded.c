/* Folded stacks: "main;parse;check 42", one line for each, in order. */
#include "server/base/text_stream.h"
#include "server/profile/formats.h"
#include "server/profile/tally.h"

#include <stdlib.h>

/* The format has no escapes, so a semicolon becomes a colon, as other tools have it. */
static void put_label(FILE *stream, const char *label)
{
    for (; *label; label++)
        fputc(*label == ';' ? ':' : *label, stream);
}

/* Stacks that differ only in what a line does not show share one. */
static bool add_line(json_t *lines, const struct chart *chart, void *entry)
{
    struct text_stream stream;
    if (!text_stream_open(&stream))
        return false;
    for (size_t i = 0; i < tally_key_length(entry); i++) {
        fputs(i ? ";" : "", stream.file);
        put_label(stream.file, chart_label(chart, tally_key_at(entry, i)));
    }
    char *line = text_stream_close(&stream, true);
    bool added = line && tally_add(lines, line, stream.text.size, tally_count(entry));
    free(line);
    return added;
}

static int compare_lines(const void *left, const void *right)
{
    return strcmp(json_object_iter_key(*(void *const *)left),
                  json_object_iter_key(*(void *const *)right));
}

bool write_folded(FILE *stream, const struct chart *chart)
{
    json_t *stacks = chart->profile->stacks, *lines = json_object();
    bool complete = lines != NULL;
    for (void *entry = json_object_iter(stacks); complete && entry;
         entry = json_object_iter_next(stacks, entry))
        complete = add_line(lines, chart, entry);
    void **sorted = complete ? tally_entries(lines) : NULL;
    if (sorted) {
        qsort(sorted, json_object_size(lines), sizeof *sorted, compare_lines);
        for (size_t i = 0; i < json_object_size(lines); i++)
            fprintf(stream, "%s %" JSON_INTEGER_FORMAT "\n", json_object_iter_key(sorted[i]),
                    tally_count(sorted[i]));
    }
    complete = sorted != NULL;
    free(sorted);
    json_decref(lines);
    return complete;
}
