#include "server/profile/formats.h"

#include "server/base/escape.h"
#include "server/base/json.h"
#include "server/base/json_writer.h"
#include "server/base/text_stream.h"
#include "server/profile/tally.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

profile_writer *profile_writer_for(const char *path)
{
    static const struct {
        const char *extension;
        profile_writer *write;
    } formats[] = {{".svg", write_flame_graph},
                   {".folded", write_folded},
                   {".json", write_speedscope},
                   {".txt", write_table}};
    if (!path || strcmp(path, "-") == 0)
        return write_table;
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < sizeof formats / sizeof *formats; i++) {
        if (strcasecmp(extension, formats[i].extension) == 0)
            return formats[i].write;
    }
    return NULL;
}

struct summary profile_summary(const struct profile_totals *totals)
{
    struct summary summary;
    double rate = totals->seconds > 0 ? (double)totals->samples / totals->seconds : 0;
    snprintf(summary.text, sizeof summary.text,
             "%" PRIu64 " sample%s in %.1f s (%.*f a second), halted %.1f%% of the time%s",
             totals->samples, totals->samples == 1 ? "" : "s", totals->seconds, rate < 10, rate,
             100 * profile_halted_share(totals),
             profile_is_distorted(totals) ? "; distorted by the sampling" : "");
    return summary;
}

/* A copy that can neither act on a terminal nor forge a line. NULL when out of memory. */
static char *printable(const char *text, const char *suffix)
{
    char *copy = NULL;
    struct text_stream stream;
    json_t *mended = json_text(text);
    if (mended && text_stream_open(&stream)) {
        put_escaped(stream.file, json_string_value(mended));
        fputs(suffix, stream.file);
        copy = text_stream_close(&stream, true);
    }
    json_decref(mended);
    return copy;
}

static bool find_function(struct chart *chart, json_t *numbers, size_t number)
{
    struct profile_frame frame = chart->profile->frames[number];
    json_t *identity = json_pack("[s s? s? b]", frame.name, frame.module, frame.file, frame.guess);
    char *key = identity ? json_write(identity, 0) : NULL;
    json_decref(identity);
    if (!key)
        return false;
    const json_t *known = json_object_get(numbers, key);
    size_t index = known ? (size_t)json_integer_value(known) : chart->function_count++;
    chart->function_of[number] = (uint32_t)index;
    if (!known)
        chart->functions[index] =
            (struct function){frame, printable(frame.name, frame.guess ? " (guess)" : "")};
    bool found = known || (chart->functions[index].label &&
                           tally_add(numbers, key, strlen(key), (json_int_t)index));
    free(key);
    return found;
}

static bool find_functions(struct chart *chart)
{
    size_t count = chart->profile->frame_count;
    json_t *numbers = json_object();
    chart->functions = calloc(count + 1, sizeof *chart->functions);
    chart->function_of = calloc(count + 1, sizeof *chart->function_of);
    bool found = numbers && chart->functions && chart->function_of;
    for (size_t i = 0; found && i < count; i++)
        found = find_function(chart, numbers, i);
    json_decref(numbers);
    return found;
}

char *profile_render(const struct profile *profile, const char *title, profile_writer *write,
                     size_t *size)
{
    char *text = NULL, *clean_title = printable(title, "");
    struct chart chart = {.profile = profile, .title = clean_title};
    struct text_stream stream;
    if (clean_title && find_functions(&chart) && text_stream_open(&stream)) {
        text = text_stream_close(&stream, write(stream.file, &chart));
        *size = stream.text.size;
    }
    for (size_t i = 0; i < chart.function_count; i++)
        free(chart.functions[i].label);
    free(chart.functions);
    free(chart.function_of);
    free(clean_title);
    return text;
}
