#include "server/rpc/reply_reader.h"

#include "server/base/json.h"
#include "server/base/json_reader.h"

#include <string.h>

/* What opens each level around a frame, as our server spells it. Any other line is parsed whole. */
static const char *const way[] = {"{", "\"result\":{", "\"threads\":[", "{", "\"frames\":["};
enum { FRAME_DEPTH = COUNT_OF(way) };

/* A frame begins with these. */
static const char pc_opening[] = "{\"pc\":\"", sp_opening[] = "\",\"sp\":\"";

void reply_reader_clear(struct reply_reader *reader)
{
    queue_free(&reader->outline);
    queue_free(&reader->frame);
    json_decref(reader->lists);
    json_decref(reader->objects);
    json_rows_finish(&reader->rows, false);
    *reader = (struct reply_reader){0};
}

/* Where the quoted text after `opening` starts, if that is at `at`; otherwise NULL. */
static char *after(char *at, const char *end, const char *opening)
{
    size_t size = strlen(opening);
    return at && (size_t)(end - at) > size && memcmp(at, opening, size) == 0 ? at + size : NULL;
}

/* Cuts the value of `sp` out of a frame's text. */
static bool take_address(struct queue *frame, uint64_t *address)
{
    char *end = frame->bytes + frame->size, *pc = after(frame->bytes, end, pc_opening);
    char *sp = after(pc ? memchr(pc, '"', (size_t)(end - pc)) : NULL, end, sp_opening);
    char *quote = sp ? memchr(sp, '"', (size_t)(end - sp)) : NULL;
    if (!quote)
        return false;
    *quote = '\0';
    bool is_address = parse_address(sp, address) && strlen(sp) == (size_t)(quote - sp);
    *quote = '"';
    if (is_address) {
        memmove(sp, quote, (size_t)(end - quote));
        frame->size -= (size_t)(quote - sp);
    }
    return is_address;
}

/* These give false when out of memory. */

static bool finish_frame(struct reply_reader *reader)
{
    struct queue *text = &reader->frame;
    uint64_t address = 0;
    bool has_address = text->size > 0 && take_address(text, &address), lacks_memory;
    json_t *object = text->size ? json_object_getn(reader->objects, text->bytes, text->size) : NULL;
    if (!object) {
        object = json_read(text->bytes, text->size, JSON_ALLOW_NUL, NULL, &lacks_memory);
        if (!json_is_object(object)) {
            json_decref(object);
            reader->is_malformed = true;
            return !lacks_memory;
        }
        if (!reader->objects)
            reader->objects = json_object();
        if (json_object_setn_new_nocheck(reader->objects, text->bytes, text->size, object) != 0 ||
            (has_address && !json_put(object, "sp", json_blank())))
            return false;
    }
    queue_consume(text, text->size);
    return json_rows_add(&reader->rows, json_incref(object), address);
}

static bool finish_list(struct reply_reader *reader)
{
    char number[24];
    int size = snprintf(number, sizeof number, "%zu", json_array_size(reader->lists));
    if (!reader->lists)
        reader->lists = json_array();
    reader->outline.size--; /* its opening bracket */
    return (!(reader->frame.size > 0 || reader->rows.list) || finish_frame(reader)) &&
           json_push(reader->lists, json_rows_finish(&reader->rows, true)) &&
           queue_add(&reader->outline, number, (size_t)size);
}

static bool ends_with(const struct queue *buffer, const char *text)
{
    size_t size = strlen(text);
    return buffer->size >= size && memcmp(buffer->bytes + buffer->size - size, text, size) == 0;
}

static struct queue *destination(struct reply_reader *reader)
{
    return reader->depth_on_way == FRAME_DEPTH ? &reader->frame : &reader->outline;
}

/* A bracket, or a comma between two frames. */
static bool take_mark(struct reply_reader *reader, char mark)
{
    bool is_on_way = reader->depth == reader->depth_on_way;
    if (mark == ',')
        return finish_frame(reader);
    if (mark == '{' || mark == '[') {
        if (!queue_add(destination(reader), &mark, 1))
            return false;
        reader->depth_on_way += is_on_way && reader->depth < FRAME_DEPTH &&
                                ends_with(&reader->outline, way[reader->depth]);
        reader->depth++;
        return true;
    }
    bool ends_list = is_on_way && reader->depth == FRAME_DEPTH;
    reader->is_malformed |= reader->depth == 0 || (ends_list && mark != ']');
    if (reader->depth > 0) {
        reader->depth_on_way -= is_on_way;
        reader->depth--;
    }
    return ends_list ? finish_list(reader) : queue_add(destination(reader), &mark, 1);
}

/* The number of bytes before the next mark. */
static size_t find_mark(struct reply_reader *reader, struct text text)
{
    bool is_between_frames = reader->depth == FRAME_DEPTH && reader->depth_on_way == FRAME_DEPTH;
    bool is_quoted = reader->is_quoted;
    size_t at = reader->is_escaped;
    for (; at < text.size; at++) {
        char next = text.bytes[at];
        if (next == '"')
            is_quoted = !is_quoted;
        else if (is_quoted)
            at += next == '\\';
        else if (next == '{' || next == '}' || next == '[' || next == ']' ||
                 (next == ',' && is_between_frames))
            break;
    }
    reader->is_quoted = is_quoted;
    reader->is_escaped = at > text.size;
    return at - reader->is_escaped;
}

static bool take_text(struct reply_reader *reader, struct text text)
{
    while (text.size > 0 && !reader->is_malformed) {
        size_t plain = find_mark(reader, text), used = plain + (plain < text.size);
        if (!queue_add(destination(reader), text.bytes, plain) ||
            (used > plain && !take_mark(reader, text.bytes[plain])))
            return false;
        text = (struct text){text.bytes + used, text.size - used};
    }
    return true;
}

static bool finish_message(struct reply_reader *reader, json_t **message)
{
    bool lacks_memory = false;
    *message = reader->is_malformed ? NULL
                                    : json_read(reader->outline.bytes, reader->outline.size,
                                                JSON_ALLOW_NUL, NULL, &lacks_memory);
    const json_t *threads = json_object_get(json_object_get(*message, "result"), "threads");
    for (size_t i = 0; !lacks_memory && i < json_array_size(threads); i++) {
        json_t *thread = json_array_get(threads, i), *number = json_object_get(thread, "frames");
        json_t *list = json_array_get(reader->lists, (size_t)json_integer_value(number));
        lacks_memory =
            json_is_integer(number) && list && !json_put(thread, "frames", json_incref(list));
    }
    *message = json_finish(*message, !lacks_memory);
    return !lacks_memory;
}

enum reply_progress reply_reader_feed(struct reply_reader *reader, struct text *input,
                                      json_t **message)
{
    while (input->size > 0) {
        const char *end = memchr(input->bytes, '\n', input->size);
        struct text part = {input->bytes, end ? (size_t)(end - input->bytes) : input->size};
        size_t used = part.size + (end != NULL);
        *input = (struct text){input->bytes + used, input->size - used};
        reader->size += part.size;
        if (!take_text(reader, part))
            return REPLY_LACKS_MEMORY;
        if (!end)
            break;
        bool is_blank = reader->size <= 1; /* but for a CR */
        bool finished = is_blank || finish_message(reader, message);
        reply_reader_clear(reader);
        if (!is_blank)
            return finished ? REPLY_IS_WHOLE : REPLY_LACKS_MEMORY;
    }
    return REPLY_GOES_ON;
}
