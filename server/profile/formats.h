/* The forms in which a profile is written. */
#ifndef SERVER_PROFILE_FORMATS_H
#define SERVER_PROFILE_FORMATS_H

#include "server/profile/profile.h"

#include <stdio.h>

/* A function as users see it. Frames that differ only in being inlined are the same one. */
struct function {
    struct profile_frame frame; /* the first that belongs to it */
    char *label;                /* printable, and marked if it is a guess */
};

struct chart {
    const struct profile *profile;
    const char *title;
    struct function *functions;
    size_t function_count;
    uint32_t *function_of; /* by the frame's number */
};

/* False when out of memory. */
typedef bool profile_writer(FILE *stream, const struct chart *chart);
profile_writer write_flame_graph, write_folded, write_speedscope, write_table;

/* By the file's extension, or the table for NULL and "-". NULL if the extension is none of ours. */
profile_writer *profile_writer_for(const char *path);

/* The text is the caller's; NULL when out of memory. */
char *profile_render(const struct profile *profile, const char *title, profile_writer *write,
                     size_t *size);

/* As in "500 samples in 1.0 s (500 a second), halted 12% of the time". */
struct summary {
    char text[160];
};
struct summary profile_summary(const struct profile_totals *totals);

/* For the writers. */

static inline const char *chart_label(const struct chart *chart, uint32_t frame)
{
    return chart->functions[chart->function_of[frame]].label;
}

static inline double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

#endif
