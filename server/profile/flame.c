/* A flame graph in one SVG file. It is drawn here, since an <img> runs no script: the widest boxes
 * with their names, and the others as an outline. All are also listed for flame.js, which draws
 * what is in view afresh, and adds zoom, search and hover. */
#include "server/base/path.h"
#include "server/profile/layout.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The Makefile knows that this object depends on the files. */
#define EMBED(label, path) label ": .incbin \"" path "\"\n.byte 0\n"
__asm__(".pushsection .rodata\n" EMBED("flame_style", "server/profile/flame.css")
            EMBED("flame_script", "server/profile/flame.js") ".popsection");
extern __attribute__((visibility("hidden"))) const char flame_style[], flame_script[];

/* In pixels. The script takes them from the file. */
enum { WIDTH = 1200, MARGIN = 16, HEADER = 76, FOOTER = 16, ROW = 20, PADDING = 5 };
enum { SCREEN_ROWS = 28, HOT_WIDTH = (WIDTH - 2 * MARGIN) / HOT_LIMIT };
static const double character_width = 7.3;

/* Writes UTF-8 as text or as an attribute's value. What XML forbids is replaced. */
static void put_xml(FILE *stream, const char *text, size_t size)
{
    for (const char *end = text + size; text < end; text++) {
        if (strncmp(text, "\xef\xbf\xbe", 3) == 0 || strncmp(text, "\xef\xbf\xbf", 3) == 0) {
            fputs("&#xfffd;", stream);
            text += 2;
        } else if ((unsigned char)*text < ' ') {
            fputs("&#xfffd;", stream);
        } else if (*text == '<' || *text == '>') {
            fputs(*text == '<' ? "&lt;" : "&gt;", stream);
        } else if (*text == '&' || *text == '"') {
            fputs(*text == '&' ? "&amp;" : "&quot;", stream);
        } else {
            fputc(*text, stream);
        }
    }
}

static void put_text(FILE *stream, const char *text)
{
    if (text)
        put_xml(stream, text, strlen(text));
}

/* The bytes that so many characters take. */
static size_t size_of_characters(const char *text, size_t characters)
{
    size_t size = 0;
    while (text[size] && ((text[size] & 0xc0) == 0x80 || characters-- > 0))
        size++;
    return size;
}

static void put_fitted(FILE *stream, const char *text, double width)
{
    enum { FEWEST_CHARACTERS = 3 };
    double room = (width - 2 * PADDING) / character_width;
    if (room < FEWEST_CHARACTERS)
        return;
    bool fits = !text[size_of_characters(text, (size_t)room)];
    put_xml(stream, text, size_of_characters(text, (size_t)room - !fits));
    fputs(fits ? "" : "&#x2026;", stream);
}

/* FNV-1a, so that a function has the same colour in every graph. */
static unsigned hash_of(const char *text)
{
    uint32_t hash = 2166136261U;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619U;
    return hash >> 8;
}

/* Code with sources is warm and other code is cool. The style sheet has the special kinds. */
static void put_hsl(FILE *stream, const struct profile_frame *frame)
{
    unsigned hash = hash_of(frame->name), lighter = strcmp(frame->kind, "call") == 0 ? 0 : 12;
    fprintf(stream, "%u,%u%%,%u%%", frame->file ? 8 + hash % 38 : 180 + hash % 38,
            frame->file ? 92 : 55, 63 + hash / 38 % 7 + lighter);
}

/* A graph that is taller than a screen hangs from the top, or the first screen would hold only the
 * tips of its deepest stacks. */
static bool hangs(const struct layout *layout)
{
    return layout->rows > SCREEN_ROWS;
}

static size_t top_of(const struct layout *layout, size_t depth)
{
    return HEADER + ROW * (hangs(layout) ? depth + 1 : layout->rows - 1 - depth);
}

static double pixels(const struct layout *layout, uint64_t samples)
{
    return percent(samples, layout->chart->profile->stack_total) / 100 * (WIDTH - 2 * MARGIN);
}

static void put_box(FILE *stream, const struct layout *layout, const struct box *box)
{
    const struct chart *chart = layout->chart;
    struct profile_frame frame = box->depth ? chart->profile->frames[box->frame]
                                            : (struct profile_frame){.name = "all", .kind = "all"};
    const char *label = box->depth ? chart_label(chart, box->frame) : frame.name;
    double x = MARGIN + pixels(layout, box->start), width = pixels(layout, box->count);
    size_t y = top_of(layout, box->depth);

    fprintf(stream, "<g class=\"frame%s\" data-box=\"%zu %" PRIu64 " %" PRIu64 "\" data-kind=\"",
            frame.guess ? " guess" : "", box->depth, box->start, box->count);
    put_text(stream, frame.kind);
    fputs("\"><title>", stream);
    put_text(stream, label);
    fprintf(stream, " (%" PRIu64 " samples, %.1f%%)</title>", box->count,
            percent(box->count, chart->profile->stack_total));
    fprintf(stream, "<rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" rx=\"3\" fill=\"hsl(",
            x, y, width, ROW);
    put_hsl(stream, &frame);
    fprintf(stream, ")\"/><text x=\"%.2f\" y=\"%zu\">", x + PADDING, y + ROW - 6);
    put_fitted(stream, label, width);
    fputs("</text></g>\n", stream);
}

struct stroke {
    int left, right;
};

static void put_stroke(FILE *stream, size_t top, struct stroke stroke)
{
    if (stroke.right > stroke.left)
        fprintf(stream, "M%d %zuh%d", stroke.left, top + ROW / 2, stroke.right - stroke.left);
}

/* One thick stroke stands for the boxes of a row that touch. */
static bool put_outline(FILE *stream, const struct layout *layout)
{
    struct stroke *strokes = calloc(layout->rows, sizeof *strokes);
    if (!strokes)
        return false;
    fputs("<path id=\"outline\" d=\"", stream);
    for (const struct box *box = layout->boxes; box < layout->boxes + layout->box_count; box++) {
        if (box->is_detailed)
            continue;
        struct stroke *stroke = &strokes[box->depth];
        int left = MARGIN + (int)pixels(layout, box->start);
        if (left > stroke->right) {
            put_stroke(stream, top_of(layout, box->depth), *stroke);
            stroke->left = left;
        }
        stroke->right = MARGIN + (int)pixels(layout, box->start + box->count) + 1;
    }
    for (size_t depth = 0; depth < layout->rows; depth++)
        put_stroke(stream, top_of(layout, depth), strokes[depth]);
    fputs("\"/>\n", stream);
    free(strokes);
    return true;
}

/* "=" stands for what the line before has there. */
static void put_field(FILE *stream, const char *text, const char *before)
{
    fputc('\t', stream);
    if (text && before && strcmp(text, before) == 0)
        fputc('=', stream);
    else
        put_text(stream, text);
}

static const char *file_name(const struct profile_frame *frame)
{
    return frame->file ? path_base_name(frame->file) : NULL;
}

/* A line for each frame, which is empty if no box has it. */
static bool list_frames(FILE *stream, const struct layout *layout)
{
    const struct profile *profile = layout->chart->profile;
    bool *used = calloc(profile->frame_count + 1, sizeof *used);
    if (!used)
        return false;
    for (size_t i = 1; i < layout->box_count; i++)
        used[layout->boxes[i].frame] = true;
    struct profile_frame before = {0};
    fputs("<metadata id=\"frames\">", stream);
    for (uint32_t i = 0; i < profile->frame_count; i++) {
        const struct profile_frame *frame = &profile->frames[i];
        if (used[i]) {
            put_text(stream, chart_label(layout->chart, i));
            fputc('\t', stream);
            put_hsl(stream, frame);
            put_field(stream, frame->kind, before.kind);
            put_field(stream, frame->module, before.module);
            put_field(stream, file_name(frame), file_name(&before));
            fputs(frame->guess ? "\tguess" : "", stream);
            before = *frame;
        }
        fputc('\n', stream);
    }
    fputs("</metadata>\n", stream);
    free(used);
    return true;
}

/* A line for each box: its frame and count; then, unless all are 0, its own samples, and how far it
 * is below and to the right of a first callee of the box before. */
static void list_boxes(FILE *stream, const struct layout *layout)
{
    fprintf(stream, "<metadata id=\"boxes\" data-samples=\"%" PRIu64 "\">", layout->boxes->count);
    for (const struct box *box = layout->boxes + 1; box < layout->boxes + layout->box_count;
         box++) {
        fprintf(stream, "%" PRIu32 " %" PRIu64, box->frame, box->count);
        if (box->self || box->start != box[-1].start)
            fprintf(stream, " %" PRIu64 " %zu %" PRIu64, box->self, box[-1].depth + 1 - box->depth,
                    box->start - box[-1].start);
        fputc('\n', stream);
    }
    fputs("</metadata>\n", stream);
}

/* The tips of a graph that hangs may be screens away. */
static void put_hottest(FILE *stream, const struct layout *layout)
{
    for (int i = 0; i < HOT_LIMIT && layout->hottest[i].label; i++) {
        const struct hot_function *hot = &layout->hottest[i];
        fprintf(stream, "<text class=\"hot\" x=\"%d\" y=\"%d\" data-name=\"",
                MARGIN + i * HOT_WIDTH, HEADER + 4);
        put_text(stream, hot->label);
        fputs("\">", stream);
        int taken = fprintf(stream, "%.1f%% in ", percent(hot->self, layout->boxes->count));
        put_fitted(stream, hot->label, HOT_WIDTH - taken * character_width);
        fputs("</text>\n", stream);
    }
}

static void put_header(FILE *stream, const struct layout *layout)
{
    const struct chart *chart = layout->chart;
    size_t height = HEADER + (layout->rows + hangs(layout)) * ROW + FOOTER;
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
            "viewBox=\"0 0 %d %zu\" data-margin=\"%d\" data-padding=\"%d\" data-character=\"%g\" "
            "data-root=\"%zu\" data-rise=\"%d\" data-details=\"%d\">\n",
            WIDTH, height, WIDTH, height, MARGIN, PADDING, character_width, top_of(layout, 0),
            hangs(layout) ? -ROW : ROW, DETAIL_LIMIT);
    fprintf(stream, "<style><![CDATA[\n%s]]></style>\n", flame_style);
    fprintf(stream,
            "<rect id=\"paper\" width=\"100%%\" height=\"100%%\"/>\n"
            "<text id=\"heading\" x=\"%d\" y=\"32\">",
            MARGIN);
    put_text(stream, chart->title);
    fprintf(stream, "</text>\n<text id=\"summary\" x=\"%d\" y=\"54\">%s</text>\n", MARGIN,
            profile_summary(&chart->profile->totals).text);
    if (hangs(layout))
        put_hottest(stream, layout);
}

static bool put_graph(FILE *stream, const struct layout *layout)
{
    put_header(stream, layout);
    fputs("<g id=\"graph\">\n", stream);
    if (!put_outline(stream, layout))
        return false;
    for (size_t i = 0; i < layout->box_count; i++) {
        if (layout->boxes[i].is_detailed)
            put_box(stream, layout, &layout->boxes[i]);
    }
    fputs("</g>\n", stream);
    if (!list_frames(stream, layout))
        return false;
    list_boxes(stream, layout);
    fprintf(stream, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
    return true;
}

bool write_flame_graph(FILE *stream, const struct chart *chart)
{
    struct layout layout;
    bool complete = layout_make(&layout, chart) && put_graph(stream, &layout);
    layout_free(&layout);
    return complete;
}
