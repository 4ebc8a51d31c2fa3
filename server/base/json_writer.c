#include "server/base/json_writer.h"

#include "server/base/json.h"

#include <stdlib.h>
#include <string.h>

enum { PIECE_SIZE = 64 << 10, ROW_FOOTPRINT = 16 };

/* Marks the place of a row's address in its text. JSON has no such byte. */
static const char blank_mark = '\1';

struct gap {
    size_t offset;
    json_t *rows;
};

struct writer {
    struct buffer *text;
    size_t flags;
    struct array *gaps; /* if NULL, rows are spelled in place */
};

static bool put_value(struct writer *writer, json_t *value);

static inline bool make_room(struct buffer *text, size_t size)
{
    return size < text->capacity - text->size || buffer_reserve(text, size);
}

static inline bool put(struct writer *writer, const char *bytes, size_t size)
{
    struct buffer *text = writer->text;
    if (!make_room(text, size))
        return false;
    memcpy((char *)text->data + text->size, bytes, size);
    text->size += size;
    return true;
}

static int take_from_jansson(const char *bytes, size_t size, void *writer)
{
    return put(writer, bytes, size) ? 0 : -1;
}

static bool put_with_jansson(struct writer *writer, const json_t *value)
{
    return json_dump_callback(value, take_from_jansson, writer, writer->flags) == 0;
}

static bool put_string(struct writer *writer, const char *text, size_t size)
{
    size_t plain = 0;
    while (plain < size && text[plain] >= ' ' && text[plain] <= '~' && text[plain] != '"' &&
           text[plain] != '\\')
        plain++;
    if (plain == size)
        return put(writer, "\"", 1) && put(writer, text, size) && put(writer, "\"", 1);
    json_t *string = json_stringn_nocheck(text, size);
    bool written = string && put_with_jansson(writer, string);
    json_decref(string);
    return written;
}

static bool put_count(struct writer *writer, json_int_t count)
{
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + count % 10);
        count /= 10;
    } while (count);
    return put(writer, digits + first, sizeof digits - first);
}

/* Puts the address in place of the mark, if there is one from `start` on. */
static bool fill_blank(struct buffer *text, size_t start, uint64_t address)
{
    char room[ADDRESS_TEXT_SIZE];
    const char *digits = spell_address(address, room);
    size_t size = (size_t)(room + sizeof room - digits);
    if (!make_room(text, size))
        return false;
    char *mark = memchr((char *)text->data + start, blank_mark, text->size - start);
    if (mark) {
        memmove(mark + size, mark + 1, (size_t)((char *)text->data + text->size - (mark + 1)));
        memcpy(mark, digits, size);
        text->size += size - 1;
    }
    return true;
}

static bool put_row(struct writer *writer, const json_t *rows, size_t index)
{
    json_t *row = json_array_get(rows, index);
    size_t start = writer->text->size;
    return (index == 0 || put(writer, ",", 1)) &&
           (json_is_string(row) ? put(writer, json_string_value(row), json_string_length(row))
                                : put_value(writer, row)) &&
           fill_blank(writer->text, start, json_rows_address(rows, index));
}

static bool put_rows(struct writer *writer, json_t *rows)
{
    bool written = put(writer, "[", 1);
    if (written && writer->gaps) {
        struct gap gap = {writer->text->size, rows};
        if ((written = array_push(writer->gaps, &gap, sizeof gap)))
            json_incref(rows);
    }
    for (size_t i = 0, count = json_rows_count(rows); written && !writer->gaps && i < count; i++)
        written = put_row(writer, rows, i);
    return written && put(writer, "]", 1);
}

static bool put_array(struct writer *writer, const json_t *array)
{
    bool written = put(writer, "[", 1);
    for (size_t i = 0; written && i < json_array_size(array); i++)
        written = (i == 0 || put(writer, ",", 1)) && put_value(writer, json_array_get(array, i));
    return written && put(writer, "]", 1);
}

static bool put_object(struct writer *writer, json_t *object)
{
    bool written = put(writer, "{", 1);
    for (void *member = json_object_iter(object); written && member;) {
        written =
            put_string(writer, json_object_iter_key(member), json_object_iter_key_len(member)) &&
            put(writer, ":", 1) && put_value(writer, json_object_iter_value(member));
        member = json_object_iter_next(object, member);
        written = written && (!member || put(writer, ",", 1));
    }
    return written && put(writer, "}", 1);
}

static bool put_value(struct writer *writer, json_t *value)
{
    if (json_is_string(value))
        return put_string(writer, json_string_value(value), json_string_length(value));
    if (json_is_integer(value) && json_integer_value(value) >= 0)
        return put_count(writer, json_integer_value(value));
    if (json_is_object(value))
        return put_object(writer, value);
    if (json_is_array(value))
        return json_is_rows(value) ? put_rows(writer, value) : put_array(writer, value);
    if (value == json_blank())
        return put(writer, "\"", 1) && put(writer, &blank_mark, 1) && put(writer, "\"", 1);
    return put_with_jansson(writer, value);
}

char *json_write(const json_t *value, size_t flags)
{
    struct buffer text = {0};
    struct writer writer = {.text = &text, .flags = flags | JSON_ENCODE_ANY};
    /* Jansson's iterators take no const object, though they change nothing. */
    if (put_value(&writer, (json_t *)value) && put(&writer, "", 1))
        return text.data;
    free(text.data);
    return NULL;
}

json_t *json_freeze(json_t *object)
{
    char *text = object ? json_write(object, JSON_ENSURE_ASCII) : NULL;
    json_t *row = text ? json_string_nocheck(text) : NULL;
    free(text);
    json_decref(object);
    return row;
}

/* A row that is shared counts in part at each of its places. */
static size_t footprint_of(const json_t *rows)
{
    size_t count = json_rows_count(rows), size = count * ROW_FOOTPRINT;
    for (size_t i = 0; i < count; i++) {
        const json_t *row = json_array_get(rows, i);
        size += json_string_length(row) / row->refcount;
    }
    return size;
}

bool json_spool_open(struct json_spool *spool, const json_t *value, size_t flags)
{
    *spool = (struct json_spool){.flags = flags | JSON_ENCODE_ANY};
    struct writer writer = {&spool->outline, spool->flags, &spool->gaps};
    if (!put_value(&writer, (json_t *)value))
        return false;
    const struct gap *gaps = spool->gaps.items;
    spool->footprint = spool->outline.size;
    for (size_t i = 0; i < spool->gaps.count; i++)
        spool->footprint += footprint_of(gaps[i].rows);
    return true;
}

/* Adds the next row, or some of the outline. */
static bool spell_more(struct json_spool *spool)
{
    struct writer writer = {.text = &spool->piece, .flags = spool->flags};
    const struct gap *gap =
        spool->gap < spool->gaps.count ? (struct gap *)spool->gaps.items + spool->gap : NULL;
    if (gap && gap->offset == spool->offset) {
        size_t row = spool->row++;
        if (spool->row == json_rows_count(gap->rows))
            spool->row = 0, spool->gap++;
        return put_row(&writer, gap->rows, row);
    }
    size_t size = (gap ? gap->offset : spool->outline.size) - spool->offset;
    if (size > PIECE_SIZE)
        size = PIECE_SIZE;
    spool->offset += size;
    return put(&writer, (char *)spool->outline.data + spool->offset - size, size);
}

bool json_spool_next(struct json_spool *spool, const char **bytes, size_t *size)
{
    bool spelled = true;
    spool->piece.size = 0;
    while (spelled && spool->piece.size < PIECE_SIZE && spool->offset < spool->outline.size)
        spelled = spell_more(spool);
    *bytes = spool->piece.data;
    *size = spool->piece.size;
    return spelled;
}

bool json_spool_measure(struct json_spool *spool, size_t *size)
{
    const char *bytes;
    size_t more = spool->gaps.count;
    for (*size = more ? 0 : spool->outline.size; more > 0; *size += more) {
        if (!json_spool_next(spool, &bytes, &more))
            return false;
    }
    spool->offset = spool->gap = 0;
    return true;
}

void json_spool_close(struct json_spool *spool)
{
    const struct gap *gaps = spool->gaps.items;
    for (size_t i = 0; i < spool->gaps.count; i++)
        json_decref(gaps[i].rows);
    free(spool->gaps.items);
    free(spool->outline.data);
    free(spool->piece.data);
}
