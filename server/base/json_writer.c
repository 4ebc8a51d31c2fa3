#include "server/base/json_writer.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct writer {
    char *text;
    size_t size, capacity;
    size_t flags;
};

static bool put_value(struct writer *writer, json_t *value);

static bool grow(struct writer *writer, size_t more)
{
    size_t capacity = 2 * writer->capacity + more + 256;
    char *larger = realloc(writer->text, capacity);
    if (!larger)
        return false;
    writer->text = larger;
    writer->capacity = capacity;
    return true;
}

static inline bool put(struct writer *writer, const char *bytes, size_t size)
{
    if (size >= writer->capacity - writer->size && !grow(writer, size))
        return false;
    memcpy(writer->text + writer->size, bytes, size);
    writer->size += size;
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
    return json_is_array(value) ? put_array(writer, value) : put_with_jansson(writer, value);
}

char *json_write(const json_t *value, size_t flags)
{
    struct writer writer = {.flags = flags | JSON_ENCODE_ANY};
    /* Jansson's iterators take no const object, though they change nothing. */
    if (put_value(&writer, (json_t *)value) && put(&writer, "", 1))
        return writer.text;
    free(writer.text);
    return NULL;
}
