/* speedscope's "sampled" profile. The order of samples is not kept, so each distinct stack stands
 * once, with its count as its weight. */
#include "server/base/json.h"
#include "server/profile/formats.h"
#include "server/profile/tally.h"

#include <inttypes.h>

static bool dump(FILE *stream, json_t *value)
{
    bool dumped = value && json_dumpf(value, stream, JSON_COMPACT | JSON_ENCODE_ANY) == 0;
    json_decref(value);
    return dumped;
}

static json_t *list_frames(const struct chart *chart)
{
    json_t *frames = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < chart->function_count; i++) {
        const struct function *function = &chart->functions[i];
        const char *file = function->frame.file ? function->frame.file : function->frame.module;
        complete = json_push(frames, json_pack("{ss ss*}", "name", function->label, "file", file));
    }
    return json_finish(frames, complete);
}

/* Straight to the stream: as values, the numbers would take ten times the memory. */
static void put_stacks(FILE *stream, const struct chart *chart)
{
    json_t *stacks = chart->profile->stacks;
    void *first = json_object_iter(stacks);
    fputs("\"samples\":[", stream);
    for (void *entry = first; entry; entry = json_object_iter_next(stacks, entry)) {
        fputs(entry == first ? "[" : ",[", stream);
        for (size_t i = 0; i < tally_key_length(entry); i++)
            fprintf(stream, "%s%" PRIu32, i ? "," : "", chart->function_of[tally_key_at(entry, i)]);
        fputc(']', stream);
    }
    fputs("],\"weights\":[", stream);
    for (void *entry = first; entry; entry = json_object_iter_next(stacks, entry))
        fprintf(stream, "%s%" JSON_INTEGER_FORMAT, entry == first ? "" : ",", tally_count(entry));
    fputc(']', stream);
}

bool write_speedscope(FILE *stream, const struct chart *chart)
{
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
          "\"exporter\":\"farstack " FARSTACK_VERSION "\",\"shared\":{\"frames\":",
          stream);
    bool complete = dump(stream, list_frames(chart));
    fputs("},\"profiles\":[{\"type\":\"sampled\",\"name\":", stream);
    struct summary summary = profile_summary(&chart->profile->totals);
    complete = dump(stream, json_sprintf("%s: %s", chart->title, summary.text)) && complete;
    fprintf(stream, ",\"unit\":\"none\",\"startValue\":0,\"endValue\":%" PRIu64 ",",
            chart->profile->stack_total);
    put_stacks(stream, chart);
    fputs("}]}\n", stream);
    return complete;
}
