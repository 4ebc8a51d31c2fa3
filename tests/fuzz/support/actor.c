#include "tests/fuzz/support/actor.h"

#include <stdlib.h>
#include <string.h>

/* The stub hangs up after so many requests, since the client's own limits take too long to reach.
 */
enum { REQUEST_LIMIT = 300, READ_LIMIT = 512, END_OF_RECORD = 0xff, HOLE = 0x2000 };

void actor_init(struct actor *actor, struct span script, size_t piece)
{
    *actor = (struct actor){.piece = piece};
    const uint8_t *next = script.bytes, *end = next + script.size;
    for (const uint8_t *last; actor->record_count < RECORD_LIMIT && next < end &&
                              (last = memchr(next, END_OF_RECORD, (size_t)(end - next)));
         next = last + 1) {
        const uint8_t *tab = memchr(next, '\t', (size_t)(last - next));
        if (tab)
            actor->records[actor->record_count++] =
                (struct record){{next, (size_t)(tab - next)}, {tab + 1, (size_t)(last - tab - 1)}};
    }
}

void actor_free(struct actor *actor)
{
    buffer_free(&actor->decoder.body);
    buffer_free(&actor->from_stub.bytes);
    buffer_free(&actor->from_debugger.bytes);
}

uint8_t actor_byte(uint64_t address)
{
    return (uint8_t)(address ^ address >> 7 ^ address >> 13);
}

static struct record *find_record(struct actor *actor, struct rsp_packet request)
{
    struct record *found = NULL;
    for (size_t i = 0; i < actor->record_count && (!found || found->used); i++) {
        struct span start = actor->records[i].request;
        if (start.size <= request.size && memcmp(start.bytes, request.text, start.size) == 0)
            found = &actor->records[i];
    }
    return found;
}

static void say(struct outbox *outbox, const void *body, size_t size)
{
    require(rsp_encode_bytes(&outbox->bytes, body, size));
}

static void recite(struct outbox *outbox, struct span reply)
{
    if (reply.size > 0 && reply.bytes[0] == '!')
        require(buffer_add(&outbox->bytes, reply.bytes + 1, reply.size - 1));
    else
        say(outbox, reply.bytes, reply.size);
}

/* Reads "START,SIZE", and cuts the size down: a reply may be short. */
static size_t read_range(const char *text, uint64_t *start)
{
    char *comma;
    *start = strtoull(text, &comma, 16);
    uint64_t size = *comma ? strtoull(comma + 1, NULL, 16) : 0;
    return size < READ_LIMIT ? (size_t)size : READ_LIMIT;
}

static void serve_memory(struct outbox *outbox, const char *request)
{
    char hex[2 * READ_LIMIT];
    uint64_t address;
    size_t size = read_range(request + 1, &address);
    for (size_t i = 0; i < 2 * size; i++)
        hex[i] = "0123456789abcdef"[actor_byte(address + i / 2) >> (i % 2 ? 0 : 4) & 0xf];
    if ((address | (address + size - 1)) & HOLE)
        say(outbox, "E14", 3);
    else
        say(outbox, hex, 2 * size);
}

static void serve_document(struct outbox *outbox, const char *range, struct span document)
{
    char reply[1 + READ_LIMIT];
    uint64_t start;
    size_t size = read_range(range, &start);
    start = start < document.size ? start : document.size;
    reply[0] = size < document.size - start ? 'm' : 'l';
    size = reply[0] == 'm' ? size : (size_t)(document.size - start);
    memcpy(reply + 1, document.bytes + start, size);
    say(outbox, reply, 1 + size);
}

static void serve(struct actor *actor, struct rsp_packet request, bool is_packet)
{
    struct outbox *outbox = &actor->from_stub;
    struct record *record = find_record(actor, request);
    struct span reply = record ? record->reply : (struct span){(const uint8_t *)""};
    uint8_t form = reply.size > 0 ? reply.bytes[0] : 0;
    const char *range = strrchr(request.text, ':');
    actor->requests++;
    if (!is_packet && !record)
        return;
    if (record) {
        record->used = true;
        actor->may_have_lied |= form == '!' || !is_packet || strchr("mx", request.text[0]) ||
                                memchr(reply.bytes, '#', reply.size);
    }
    if (is_packet && !actor->no_ack && form != '!')
        require(buffer_add(&outbox->bytes, "+", 1));
    if (!record && request.text[0] == 'm')
        serve_memory(outbox, request.text);
    else if (form == '=' && range)
        serve_document(outbox, range + 1, (struct span){reply.bytes + 1, reply.size - 1});
    else
        recite(outbox, reply);
    actor->no_ack |= strcmp(request.text, "QStartNoAckMode") == 0 && form == 'O';
}

static bool stub_hears(void *context, const uint8_t *bytes, size_t size)
{
    struct actor *actor = context;
    if (size == 1 && *bytes != '+')
        serve(actor, (struct rsp_packet){(char[]){(char)*bytes, 0}, 1}, false);
    for (const uint8_t *end = bytes + size; bytes < end && actor->requests < REQUEST_LIMIT;) {
        enum rsp_token token = rsp_decode(&actor->decoder, &bytes, end);
        require(token != RSP_TOKEN_CORRUPT); /* whatever it was told, the client frames well */
        if (token == RSP_TOKEN_PACKET)
            serve(actor, rsp_decoded(&actor->decoder), true);
    }
    return actor->requests < REQUEST_LIMIT;
}

static enum rsp_arrival deliver(struct actor *actor, struct outbox *outbox, uint8_t *bytes,
                                size_t capacity, size_t *size, double seconds)
{
    *size = outbox->bytes.size - outbox->taken;
    if (*size == 0) {
        outbox->bytes.size = outbox->taken = 0;
        actor->clock += seconds;
        return actor->requests < REQUEST_LIMIT ? RSP_SILENCE : RSP_CLOSED;
    }
    capacity = actor->piece ? actor->piece : capacity;
    *size = *size < capacity ? *size : capacity;
    memcpy(bytes, (uint8_t *)outbox->bytes.data + outbox->taken, *size);
    outbox->taken += *size;
    return RSP_ARRIVED;
}

static enum rsp_arrival stub_says(void *context, uint8_t *bytes, size_t capacity, size_t *size,
                                  double seconds)
{
    struct actor *actor = context;
    return deliver(actor, &actor->from_stub, bytes, capacity, size, seconds);
}

static bool debugger_hears(void *context, const uint8_t *bytes, size_t size)
{
    touch(bytes, size);
    return true;
}

static enum rsp_arrival debugger_says(void *context, uint8_t *bytes, size_t capacity, size_t *size,
                                      double seconds)
{
    struct actor *actor = context;
    struct outbox *outbox = &actor->from_debugger;
    while (outbox->taken == outbox->bytes.size) {
        struct record *record = find_record(actor, (struct rsp_packet){(char[]){">"}, 1});
        if (!record || record->used)
            return RSP_CLOSED;
        record->used = true;
        recite(outbox, record->reply);
    }
    return deliver(actor, outbox, bytes, capacity, size, seconds);
}

static double now(void *context)
{
    return ((struct actor *)context)->clock;
}

struct rsp_link actor_stub_link(struct actor *actor, unsigned baud)
{
    return (struct rsp_link){actor, stub_hears, stub_says, now, .baud = baud};
}

struct rsp_link actor_debugger_link(struct actor *actor)
{
    return (struct rsp_link){actor, debugger_hears, debugger_says, now};
}
