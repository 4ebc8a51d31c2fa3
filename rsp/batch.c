#include "rsp/batch.h"

#include "rsp/session.h"

#include <stdarg.h>
#include <stdio.h>

struct rsp_request *rsp_batch_add(struct rsp_batch *batch, rsp_handler *handler, void *subject,
                                  const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_array(&batch->arena, 1, size);
    struct rsp_request request = {.text = text, .handler = handler, .subject = subject};
    if (!text || !buffer_add(&batch->requests, &request, sizeof request)) {
        batch->out_of_memory = true;
        return NULL;
    }
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    struct rsp_request *requests = batch->requests.data;
    return &requests[batch->requests.size / sizeof request - 1];
}

bool rsp_take_anything(struct rsp_client *client, const struct rsp_request *request,
                       struct rsp_packet reply, struct rsp_error *error)
{
    (void)client, (void)request, (void)reply, (void)error;
    return true;
}

bool rsp_take_ok(struct rsp_client *client, const struct rsp_request *request,
                 struct rsp_packet reply, struct rsp_error *error)
{
    (void)client;
    return rsp_is_ok(reply) || rsp_fail_reply(error, request->text, reply);
}

/* The stub may have acted on requests whose replies we have not taken in. */
static void doubt_stub_state(struct rsp_client *client)
{
    rsp_registers_doubt_selection(&client->registers);
    rsp_threads_restart(&client->threads);
}

static enum rsp_outcome exchange(struct rsp_client *client, struct rsp_request *requests,
                                 size_t count, struct arena *arena, struct rsp_error *error)
{
    if (!rsp_check_stopped(client, error))
        return RSP_FAILED;
    enum rsp_outcome outcome = rsp_exchange_run(&client->exchange, requests, count, arena, error);
    if (outcome != RSP_DONE)
        doubt_stub_state(client);
    return outcome;
}

static enum rsp_outcome serve(struct rsp_client *client, struct rsp_batch *batch,
                              struct rsp_error *error)
{
    struct rsp_request *requests = batch->requests.data;
    size_t count = batch->requests.size / sizeof *requests;
    if (batch->out_of_memory) {
        rsp_fail_no_memory(error);
        return RSP_FAILED;
    }
    if (count == 0)
        return RSP_DONE;
    enum rsp_outcome outcome = exchange(client, requests, count, &batch->arena, error);
    for (size_t i = 0; i < count && outcome == RSP_DONE; i++)
        if (!requests[i].handler(client, &requests[i], requests[i].reply, error))
            outcome = RSP_FAILED;
    if (outcome == RSP_FAILED && error->kind == RSP_PROTOCOL) /* it may have been another's reply */
        client->exchange.out_of_step = true;
    return outcome;
}

bool rsp_run_batch(struct rsp_client *client, rsp_planner *plan, struct rsp_error *error)
{
    enum rsp_outcome outcome = RSP_GARBLED;
    for (int i = 0; i < RSP_TRIES && outcome == RSP_GARBLED; i++) {
        struct rsp_batch batch = {0};
        plan(client, &batch);
        outcome = serve(client, &batch, error);
        buffer_free(&batch.requests);
        arena_free(&batch.arena);
    }
    if (outcome != RSP_DONE)
        doubt_stub_state(client);
    return outcome == RSP_DONE;
}

bool rsp_ask_for(struct rsp_client *client, struct rsp_request *request, struct rsp_error *error)
{
    enum rsp_outcome outcome = RSP_GARBLED;
    arena_free(&client->last_reply);
    for (int i = 0; i < RSP_TRIES && outcome == RSP_GARBLED; i++)
        outcome = exchange(client, request, 1, &client->last_reply, error);
    return outcome == RSP_DONE;
}

bool rsp_ask(struct rsp_client *client, const char *text, struct rsp_packet *reply,
             struct rsp_error *error)
{
    struct rsp_request request = {.text = text};
    bool answered = rsp_ask_for(client, &request, error);
    *reply = request.reply;
    return answered;
}

bool rsp_demand(struct rsp_client *client, const char *text, struct rsp_error *error)
{
    struct rsp_request request = {.text = text};
    return rsp_ask_for(client, &request, error) &&
           rsp_take_ok(client, &request, request.reply, error);
}

bool rsp_fail_reply(struct rsp_error *error, const char *request, struct rsp_packet reply)
{
    if (reply.size == 0)
        return rsp_fail(error, RSP_UNSUPPORTED, "the stub does not support '%.60s'", request);
    if (rsp_is_error(reply))
        return rsp_fail(error, RSP_REFUSED, "the stub refused '%.60s' with %.60s", request,
                        reply.text);
    return rsp_fail(error, RSP_PROTOCOL, "the stub's reply to '%.60s' makes no sense: '%.60s'",
                    request, reply.text);
}
