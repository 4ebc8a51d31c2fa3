/* What an RPC client or an editor sends: framing, the envelope and the checks of parameters.
 *
 * Input: the framing; the limit on a message; the size of a piece; the stream. */
#include "server/rpc/message.h"
#include "server/rpc/methods.h"
#include "tests/fuzz/support/fuzz.h"

#include <string.h>

struct reader {
    const struct framing *framing; /* NULL until the stream has shown it */
    struct inbox inbox;
    bool parses;
    uint64_t digest;
};

static void check_request(json_t *request)
{
    struct error error;
    struct envelope envelope;
    const struct rpc_method *method;
    json_decref(reply_read(request, &error));
    if (envelope_read(request, &envelope, &error) &&
        (method = method_find(envelope.method, &error)) &&
        method_accepts(method, envelope.params, &error))
        return;
    /* Whatever the message quotes, it can be sent. */
    json_t *reply = reply_with_error(envelope.id, RPC_INVALID_REQUEST, &error);
    require(reply && json_dumpb(reply, NULL, 0, 0) > 0);
    json_decref(reply);
}

static void parse(struct text text)
{
    struct error error;
    enum rpc_code code;
    json_t *message = message_parse(text, &code, &error);
    if (!message)
        require(message = reply_with_error(NULL, code, &error));
    else if (!json_is_array(message))
        check_request(message);
    for (size_t i = 0; i < json_array_size(message); i++)
        check_request(json_array_get(message, i));
    json_decref(message);
}

static void check_round_trip(struct text message)
{
    struct inbox inbox = {.limit = message.size};
    struct text again;
    require(header_framing.put_heading(&inbox.buffer, message.size));
    require(queue_add(&inbox.buffer, message.bytes, message.size));
    require(header_framing.take(&inbox, &again) == FRAMED_MESSAGE);
    require(again.size == message.size && memcmp(again.bytes, message.bytes, again.size) == 0);
    queue_free(&inbox.buffer);
}

static void take_messages(struct reader *reader)
{
    if (!reader->framing) {
        enum opening opening = inbox_opening(&reader->inbox);
        if (opening == OPENS_UNKNOWN)
            return;
        reader->digest = opening;
        reader->framing = opening == OPENS_WITH_HEADER ? &header_framing : &line_framing;
    }
    struct text message;
    for (enum framed framed;
         (framed = reader->framing->take(&reader->inbox, &message)) != FRAMED_NOTHING;) {
        digest_add(&reader->digest, &framed, sizeof framed);
        if (framed != FRAMED_MESSAGE)
            continue;
        require(message.size <= reader->inbox.limit);
        digest_add(&reader->digest, message.bytes, message.size);
        if (reader->parses) {
            check_round_trip(message);
            parse(message);
        }
    }
}

static uint64_t read_stream(struct reader reader, struct text stream, size_t piece)
{
    for (size_t at = 0; at < stream.size; at += piece) {
        size_t size = piece < stream.size - at ? piece : stream.size - at;
        require(queue_add(&reader.inbox.buffer, stream.bytes + at, size));
        take_messages(&reader);
    }
    reader.inbox.ended = true;
    take_messages(&reader);
    queue_free(&reader.inbox.buffer);
    return reader.digest;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    enum { KINDS = 3 };
    static const struct framing *const framings[KINDS] = {NULL, &line_framing, &header_framing};
    if (size <= 3)
        return 0;
    struct reader reader = {framings[bytes[0] % KINDS],
                            .inbox.limit = 1 + (size_t)bytes[1] * bytes[1]};
    struct text stream = {(const char *)bytes + 3, size - 3};
    uint64_t in_pieces = read_stream(reader, stream, 1 + (size_t)bytes[2]);
    reader.parses = true;
    require(read_stream(reader, stream, stream.size) == in_pieces);
    return 0;
}
