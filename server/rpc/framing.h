/* How messages are cut from a stream of bytes and put into one. A framing does no I/O and knows
 * nothing of what the messages say. */
#ifndef SERVER_RPC_FRAMING_H
#define SERVER_RPC_FRAMING_H

#include "server/rpc/queue.h"

struct text {
    const char *bytes;
    size_t size;
};

extern const struct text byte_order_mark;
struct text text_without_mark(struct text text);

/* What has arrived and is not yet taken. Set `limit`, and leave the rest zero. */
struct inbox {
    struct queue buffer;
    size_t limit; /* on the size of a message */
    bool ended;   /* nothing more will arrive */

    size_t scanned;  /* bytes known to hold no end of a line */
    bool discarding; /* within a line that was too long, or after a bad header */
    size_t unwanted; /* bytes still to come of a body that is too long */
};

enum framed {
    FRAMED_MESSAGE,
    FRAMED_TOO_LONG, /* said once, as soon as it is known; the messages after it are read */
    FRAMED_BADLY,    /* likewise */
    FRAMED_NOTHING,
};

struct framing {
    /* Takes the next message. It is readable until the inbox is next used. */
    enum framed (*take)(struct inbox *inbox, struct text *message);
    /* Appends what comes before a message of this size; false when out of memory. May be NULL. */
    bool (*put_heading)(struct queue *output, size_t size);
    const char *ending; /* what comes after it */
};

/* One message to a line. Skips blank lines, byte-order marks and the CR of a CRLF. */
extern const struct framing line_framing;

/* A Content-Length header before each message, as in LSP and DAP. Other headers are ignored. */
extern const struct framing header_framing;

/* It sends lines, but takes whatever has arrived, for a reader that does not wait for their ends.
 */
extern const struct framing piece_framing;

enum opening { OPENS_UNKNOWN, OPENS_WITH_LINE, OPENS_WITH_HEADER, OPENS_WITH_HTTP };

/* Tells from the first bytes how a peer frames its messages. */
enum opening inbox_opening(struct inbox *inbox);

#endif
