/* A flame graph in one SVG file. It is drawn in full here, since an <img> runs no script;
 * flame.js reads the boxes back, and adds zoom, search and hover. */
#include "server/base/path.h"
#include "server/profile/layout.h"

#include <inttypes.h>
#include <string.h>

/* The Makefile knows that this object depends on the files. */
#define EMBED(label, path) label ": .incbin \"" path "\"\n.byte 0\n"
__asm__(".pushsection .rodata\n" EMBED("flame_style", "server/profile/flame.css")
            EMBED("flame_script", "server/profile/flame.js") ".popsection");
extern __attribute__((visibility("hidden"))) const char flame_style[], flame_script[];

/* In pixels. The script takes them from the file. */
enum { WIDTH = 1200, MARGIN = 16, HEADER = 76, FOOTER = 16, ROW = 20, PADDING = 5 };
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

static void put_attribute(FILE *stream, const char *name, const char *value)
{
    if (!value)
        return;
    fprintf(stream, " %s=\"", name);
    put_xml(stream, value, strlen(value));
    fputc('"', stream);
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
static void put_colour(FILE *stream, const struct profile_frame *frame)
{
    unsigned hash = hash_of(frame->name), lighter = strcmp(frame->kind, "call") == 0 ? 0 : 12;
    fprintf(stream, " fill=\"hsl(%u,%u%%,%u%%)\"", frame->file ? 8 + hash % 38 : 180 + hash % 38,
            frame->file ? 92 : 55, 63 + hash / 38 % 7 + lighter);
}

static size_t height_of(const struct layout *layout)
{
    return HEADER + layout->rows * ROW + FOOTER;
}

static void put_box(FILE *stream, const struct layout *layout, const struct box *box)
{
    const struct chart *chart = layout->chart;
    uint64_t total = chart->profile->stack_total;
    struct profile_frame frame = box->depth ? chart->profile->frames[box->frame]
                                            : (struct profile_frame){.name = "all", .kind = "all"};
    const char *label = box->depth ? chart_label(chart, box->frame) : frame.name;
    double x = MARGIN + percent(box->start, total) / 100 * (WIDTH - 2 * MARGIN);
    double width = percent(box->count, total) / 100 * (WIDTH - 2 * MARGIN);
    size_t y = HEADER + (layout->rows - 1 - box->depth) * ROW;

    fprintf(stream, "<g class=\"frame%s\" data-box=\"%zu %" PRIu64 " %" PRIu64 "\"",
            frame.guess ? " guess" : "", box->depth, box->start, box->count);
    put_attribute(stream, "data-name", label);
    put_attribute(stream, "data-kind", frame.kind);
    put_attribute(stream, "data-module", frame.module);
    put_attribute(stream, "data-file", frame.file ? path_base_name(frame.file) : NULL);
    fputs("><title>", stream);
    put_xml(stream, label, strlen(label));
    fprintf(stream, " (%" PRIu64 " samples, %.1f%%)</title>", box->count,
            percent(box->count, total));
    fprintf(stream, "<rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" rx=\"3\"", x, y, width,
            ROW);
    put_colour(stream, &frame);
    fprintf(stream, "/><text x=\"%.2f\" y=\"%zu\">", x + PADDING, y + ROW - 6);
    put_fitted(stream, label, width);
    fputs("</text></g>\n", stream);
}

static void put_header(FILE *stream, const struct layout *layout)
{
    const struct chart *chart = layout->chart;
    fprintf(
        stream,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
        "viewBox=\"0 0 %d %zu\" data-margin=\"%d\" data-padding=\"%d\" data-character=\"%g\">\n",
        WIDTH, height_of(layout), WIDTH, height_of(layout), MARGIN, PADDING, character_width);
    fprintf(stream, "<style><![CDATA[\n%s]]></style>\n", flame_style);
    fprintf(stream,
            "<rect id=\"paper\" width=\"100%%\" height=\"100%%\"/>\n"
            "<text id=\"heading\" x=\"%d\" y=\"32\">",
            MARGIN);
    put_xml(stream, chart->title, strlen(chart->title));
    fprintf(stream, "</text>\n<text id=\"summary\" x=\"%d\" y=\"54\">%s</text>\n", MARGIN,
            profile_summary(&chart->profile->totals).text);
}

bool write_flame_graph(FILE *stream, const struct chart *chart)
{
    struct layout layout;
    bool complete = layout_make(&layout, chart);
    if (complete) {
        put_header(stream, &layout);
        for (size_t i = 0; i < layout.box_count; i++)
            put_box(stream, &layout, &layout.boxes[i]);
        fprintf(stream, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
    }
    layout_free(&layout);
    return complete;
}
