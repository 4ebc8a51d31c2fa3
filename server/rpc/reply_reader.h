/* Reads a server's lines as they arrive. The frames of a backtrace are taken out one by one, and
 * become rows (json_rows.h) in which equal ones share an object, so the line is never held. */
#ifndef SERVER_RPC_REPLY_READER_H
#define SERVER_RPC_REPLY_READER_H

#include "server/base/json_rows.h"
#include "server/rpc/framing.h"

/* It starts zeroed. */
struct reply_reader {
    size_t size; /* of the line so far */

    struct queue outline; /* the line, with a number in place of each list of frames */
    json_t *lists;        /* by those numbers */
    struct queue frame;
    struct json_rows rows;
    json_t *objects; /* by their text */
    size_t depth, depth_on_way;
    bool is_quoted, is_escaped, is_malformed;
};

enum reply_progress { REPLY_GOES_ON, REPLY_IS_WHOLE, REPLY_LACKS_MEMORY };

/* Uses up `input` as far as the end of a line that is not blank. Then `*message` is the caller's,
 * or NULL if it was no JSON. */
enum reply_progress reply_reader_feed(struct reply_reader *reader, struct text *input,
                                      json_t **message);
/* Leaves it zeroed. */
void reply_reader_clear(struct reply_reader *reader);

#endif
