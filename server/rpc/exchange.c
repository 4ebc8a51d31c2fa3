#include "server/rpc/exchange.h"

#include "server/base/json.h"
#include "server/base/json_writer.h"
#include "server/rpc/limits.h"

#include <stdlib.h>

struct exchange {
    struct channel *channel;
    json_t *message;
    size_t unsettled;
    size_t reply_bytes; /* held for a batch */
    json_t *replies[];  /* NULL where there is none */
};

static size_t request_count(const json_t *message)
{
    return json_is_array(message) ? json_array_size(message) : 1;
}

struct exchange *exchange_new(struct channel *channel, json_t *message)
{
    size_t count = request_count(message);
    struct exchange *exchange = calloc(1, sizeof *exchange + count * sizeof(json_t *));
    if (exchange) {
        exchange->channel = channel;
        exchange->message = json_incref(message);
        exchange->unsettled = count;
    }
    return exchange;
}

size_t exchange_size(const struct exchange *exchange)
{
    return request_count(exchange->message);
}

json_t *exchange_request(const struct exchange *exchange, size_t index)
{
    json_t *message = exchange->message;
    return json_is_array(message) ? json_array_get(message, index) : message;
}

/* Gives `reply`, or an error in its place if the batch holds too much already. */
static json_t *charge_batch(struct exchange *exchange, json_t *reply)
{
    if (exchange->reply_bytes <= RPC_OUTPUT_LIMIT || !json_object_get(reply, "result")) {
        struct json_spool spool;
        size_t size = 0;
        bool measured = json_spool_open(&spool, reply, 0) && json_spool_measure(&spool, &size);
        json_spool_close(&spool);
        exchange->reply_bytes += size;
        return json_finish(reply, measured);
    }
    struct error error;
    error_set(&error, ERROR_LIMIT,
              "the request was carried out, but its batch's results exceed %d MiB; split the batch",
              RPC_OUTPUT_LIMIT >> 20);
    json_t *refusal = reply_with_error(json_object_get(reply, "id"), RPC_FAILED, &error);
    json_decref(reply);
    return refusal;
}

static void answer_batch(struct exchange *exchange)
{
    json_t *answer = json_array();
    bool complete = true;
    for (size_t i = 0; i < exchange_size(exchange); i++) {
        if (exchange->replies[i] && !json_push(answer, exchange->replies[i]))
            complete = false;
    }
    if (!complete || json_array_size(answer) > 0)
        channel_send(exchange->channel, complete ? answer : NULL);
    json_decref(answer);
}

void exchange_reply(struct exchange *exchange, size_t index, json_t *reply)
{
    if (reply && json_is_array(exchange->message))
        reply = exchange->replies[index] = charge_batch(exchange, reply);
    if (!exchange->replies[index]) {
        channel_send(exchange->channel, reply);
        json_decref(reply);
    }
    exchange_pass(exchange);
}

void exchange_pass(struct exchange *exchange)
{
    if (--exchange->unsettled > 0)
        return;
    if (json_is_array(exchange->message))
        answer_batch(exchange);
    json_decref(exchange->message);
    free(exchange);
}

void exchange_refuse(struct channel *channel, json_t *id, enum rpc_code code,
                     const struct error *error)
{
    json_t *reply = reply_with_error(id, code, error);
    channel_send(channel, reply);
    json_decref(reply);
}
