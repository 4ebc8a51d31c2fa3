#include "server/rpc/framing.h"

#include <string.h>

const struct text byte_order_mark = {"\xef\xbb\xbf", 3};

struct text text_without_mark(struct text text)
{
    size_t size = byte_order_mark.size;
    bool is_marked = text.size >= size && memcmp(text.bytes, byte_order_mark.bytes, size) == 0;
    return is_marked ? (struct text){text.bytes + size, text.size - size} : text;
}

static struct text without_padding(struct text line)
{
    for (line = text_without_mark(line); line.size > 0; line.size--) {
        char last = line.bytes[line.size - 1];
        if (last != '\r' && last != ' ' && last != '\t')
            break;
    }
    return line;
}

/* Takes a line, or the part of one that is not worth keeping. The last needs no newline. */
static bool take_piece(struct inbox *inbox, struct text *piece, bool *complete)
{
    struct queue *buffer = &inbox->buffer;
    if (buffer->size == 0)
        return false;
    const char *end = memchr(buffer->bytes + inbox->scanned, '\n', buffer->size - inbox->scanned);
    *complete = end || inbox->ended;
    /* One more than the limit may yet be a message and its CR. */
    if (!*complete && !inbox->discarding && buffer->size - 1 <= inbox->limit) {
        inbox->scanned = buffer->size;
        return false;
    }
    *piece = (struct text){buffer->bytes, end ? (size_t)(end - buffer->bytes) : buffer->size};
    queue_consume(buffer, piece->size + (end != NULL));
    inbox->scanned = 0;
    return true;
}

static enum framed take_line(struct inbox *inbox, struct text *message)
{
    struct text piece;
    bool complete;
    while (take_piece(inbox, &piece, &complete)) {
        bool reported = inbox->discarding;
        inbox->discarding = !complete;
        if (reported)
            continue;
        /* Padding counts, since a line that comes in parts is judged before its end is seen. */
        bool has_return = piece.size > 0 && piece.bytes[piece.size - 1] == '\r';
        if (piece.size - has_return > inbox->limit)
            return FRAMED_TOO_LONG;
        *message = without_padding(piece);
        if (message->size > 0)
            return FRAMED_MESSAGE;
    }
    return FRAMED_NOTHING;
}

const struct framing line_framing = {.take = take_line, .ending = "\n"};

static enum framed take_all(struct inbox *inbox, struct text *piece)
{
    *piece = (struct text){inbox->buffer.bytes, inbox->buffer.size};
    queue_consume(&inbox->buffer, piece->size);
    return piece->size ? FRAMED_MESSAGE : FRAMED_NOTHING;
}

const struct framing piece_framing = {.take = take_all, .ending = "\n"};
