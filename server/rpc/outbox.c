#include "server/rpc/outbox.h"

#include "server/base/json_writer.h"

#include <stdlib.h>
#include <string.h>

enum { READY_SIZE = 128 << 10 };

/* A reader of headers passes over such a line as an unknown one. */
static const struct framing either_framing = {.ending = "\r\n"};

struct letter {
    struct letter *next;
    const struct framing *framing;
    struct json_spool spool;
    bool is_begun;
};

static size_t footprint_of(const struct letter *letter)
{
    return sizeof *letter + letter->spool.footprint;
}

bool outbox_add(struct outbox *outbox, const struct framing *framing, const json_t *message)
{
    struct letter *letter = calloc(1, sizeof *letter);
    if (!letter)
        return false;
    letter->framing = framing ? framing : &either_framing;
    bool opened = json_spool_open(&letter->spool, message, 0);
    *(outbox->first ? &outbox->last->next : &outbox->first) = letter;
    outbox->last = letter;
    outbox->held += footprint_of(letter);
    if (footprint_of(letter) > outbox->largest)
        outbox->largest = footprint_of(letter);
    return opened;
}

static void drop_first(struct outbox *outbox)
{
    struct letter *letter = outbox->first;
    outbox->first = letter->next;
    outbox->held -= footprint_of(letter);
    json_spool_close(&letter->spool);
    free(letter);
}

static bool begin(struct letter *letter, struct queue *ready)
{
    size_t size;
    letter->is_begun = true;
    return !letter->framing->put_heading ||
           (json_spool_measure(&letter->spool, &size) && letter->framing->put_heading(ready, size));
}

bool outbox_refill(struct outbox *outbox)
{
    struct queue *ready = &outbox->ready;
    if (ready->size > 0)
        return true;
    while (outbox->first && ready->size < READY_SIZE) {
        struct letter *letter = outbox->first;
        struct text piece;
        if ((!letter->is_begun && !begin(letter, ready)) ||
            !json_spool_next(&letter->spool, &piece.bytes, &piece.size))
            return false;
        if (piece.size == 0) {
            piece = (struct text){letter->framing->ending, strlen(letter->framing->ending)};
            drop_first(outbox);
        }
        if (!queue_add(ready, piece.bytes, piece.size))
            return false;
    }
    return true;
}

size_t outbox_footprint(const struct outbox *outbox)
{
    return outbox->held + queue_footprint(&outbox->ready);
}

void outbox_clear(struct outbox *outbox)
{
    while (outbox->first)
        drop_first(outbox);
    queue_free(&outbox->ready);
    outbox->largest = 0;
}
