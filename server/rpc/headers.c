#include "server/rpc/framing.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { HEADERS_LIMIT = 8 << 10, NAME_LIMIT = 64 };

static const char length_name[] = "Content-Length:";
enum { LENGTH_NAME_SIZE = sizeof length_name - 1 };

static bool is_blank(char next)
{
    return next == ' ' || next == '\t' || next == '\r' || next == '\n';
}

/* Drops blank lines and byte-order marks. False if it cannot yet be told what follows them. */
static bool skip_padding(struct inbox *inbox)
{
    const struct text mark = byte_order_mark;
    struct queue *buffer = &inbox->buffer;
    while (buffer->size > 0) {
        size_t size = buffer->size < mark.size ? buffer->size : mark.size;
        if (is_blank(buffer->bytes[0]))
            queue_consume(buffer, 1);
        else if (memcmp(buffer->bytes, mark.bytes, size) != 0)
            return true;
        else if (size < mark.size)
            return inbox->ended;
        else
            queue_consume(buffer, size);
    }
    return false;
}

static size_t name_size(struct text text)
{
    size_t size = 0;
    while (size < text.size && size < NAME_LIMIT &&
           (isalpha((unsigned char)text.bytes[size]) ||
            (size > 0 && (text.bytes[size] == '-' || isdigit((unsigned char)text.bytes[size])))))
        size++;
    return size;
}

enum opening inbox_opening(struct inbox *inbox)
{
    if (!skip_padding(inbox))
        return OPENS_UNKNOWN;
    struct text text = {inbox->buffer.bytes, inbox->buffer.size};
    size_t name = name_size(text);
    if (name == 0)
        return OPENS_WITH_LINE;
    if (name == text.size || (text.bytes[name] == ' ' && name + 1 == text.size))
        return inbox->ended ? OPENS_WITH_LINE : OPENS_UNKNOWN;
    if (text.bytes[name] == ' ' && text.bytes[name + 1] == '/')
        return OPENS_WITH_HTTP;
    return text.bytes[name] == ':' ? OPENS_WITH_HEADER : OPENS_WITH_LINE;
}

static bool names_length(const char *bytes, size_t size)
{
    return size >= LENGTH_NAME_SIZE && strncasecmp(bytes, length_name, LENGTH_NAME_SIZE) == 0;
}

/* After a bad header nothing tells where the body ends, so we look for the next length. */
static bool find_next_message(struct inbox *inbox)
{
    struct queue *buffer = &inbox->buffer;
    while (inbox->discarding && buffer->size >= LENGTH_NAME_SIZE) {
        inbox->discarding = !names_length(buffer->bytes, buffer->size);
        queue_consume(buffer, inbox->discarding);
    }
    return !inbox->discarding;
}

static bool skip_unwanted(struct inbox *inbox)
{
    size_t size = inbox->unwanted < inbox->buffer.size ? inbox->unwanted : inbox->buffer.size;
    queue_consume(&inbox->buffer, size);
    inbox->unwanted -= size;
    return inbox->unwanted == 0;
}

struct headers {
    size_t size; /* of the whole lines that were read */
    bool has_length, complete;
    size_t length;
};

static bool read_length(struct text line, struct headers *headers)
{
    size_t at = LENGTH_NAME_SIZE, length = 0;
    while (at < line.size && is_blank(line.bytes[at]))
        at++;
    if (at == line.size)
        return false;
    for (; at < line.size; at++) {
        if (!isdigit((unsigned char)line.bytes[at]) || length >= SIZE_MAX / 10)
            return false;
        length = 10 * length + (size_t)(line.bytes[at] - '0');
    }
    bool agrees = !headers->has_length || headers->length == length;
    headers->has_length = true;
    headers->length = length;
    return agrees;
}

static bool read_header(struct text line, struct headers *headers)
{
    while (line.size > 0 && is_blank(line.bytes[line.size - 1]))
        line.size--;
    headers->complete = line.size == 0;
    if (headers->complete)
        return headers->has_length;
    if (names_length(line.bytes, line.size))
        return read_length(line, headers);
    size_t name = name_size(line);
    return name > 0 && name < line.size && line.bytes[name] == ':';
}

/* Reads as many as have arrived. False if one is bad. */
static bool read_headers(const struct queue *buffer, struct headers *headers)
{
    size_t available = buffer->size < HEADERS_LIMIT ? buffer->size : HEADERS_LIMIT;
    while (!headers->complete) {
        const char *line = buffer->bytes + headers->size;
        const char *end = memchr(line, '\n', available - headers->size);
        if (!end)
            return available < HEADERS_LIMIT;
        if (!read_header((struct text){line, (size_t)(end - line)}, headers))
            return false;
        headers->size += (size_t)(end - line) + 1;
    }
    return true;
}

static enum framed take_with_header(struct inbox *inbox, struct text *message)
{
    struct queue *buffer = &inbox->buffer;
    if (buffer->size == 0 || !skip_unwanted(inbox) || !find_next_message(inbox) ||
        !skip_padding(inbox))
        return FRAMED_NOTHING;
    struct headers headers = {0};
    bool valid = read_headers(buffer, &headers);
    if (valid && headers.complete && headers.length > inbox->limit) {
        queue_consume(buffer, headers.size);
        inbox->unwanted = headers.length;
        return FRAMED_TOO_LONG;
    }
    if (valid && headers.complete && headers.length <= buffer->size - headers.size) {
        *message = (struct text){buffer->bytes + headers.size, headers.length};
        queue_consume(buffer, headers.size + headers.length);
        return FRAMED_MESSAGE;
    }
    if (valid && !inbox->ended)
        return FRAMED_NOTHING;
    queue_consume(buffer, valid ? buffer->size : headers.size + 1);
    inbox->discarding = true;
    return FRAMED_BADLY;
}

static bool put_header(struct queue *output, size_t size)
{
    char header[64];
    int length = snprintf(header, sizeof header, "%s %zu\r\n\r\n", length_name, size);
    return queue_add(output, header, (size_t)length);
}

const struct framing header_framing = {
    .take = take_with_header, .put_heading = put_header, .ending = ""};
