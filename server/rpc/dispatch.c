#include "server/rpc/dispatch.h"

#include "server/rpc/exchange.h"
#include "server/rpc/limits.h"
#include "server/rpc/methods.h"
#include "server/target/target.h"

#include <stdlib.h>

/* How long a client at its limit is held back for one of its requests to end, in seconds. */
static const double stall_time = 1.0;

struct request {
    struct dispatcher *dispatcher;
    struct exchange *exchange; /* which keeps the envelope alive */
    size_t index;
    struct envelope envelope;
    const struct rpc_method *method;
    struct task *task;
    struct request *older, *newer;
    const struct target *claim; /* whose later requests from this client wait for this one */
    struct wait_queue successors;
};

static size_t total_pending;

static void fail(const struct request *request, enum rpc_code code, const struct error *error)
{
    json_t *id = request->envelope.id;
    /* What is not a valid request is not a notification either. */
    if (id || code == RPC_INVALID_REQUEST)
        exchange_reply(request->exchange, request->index, reply_with_error(id, code, error));
    else
        exchange_pass(request->exchange);
}

static void succeed(const struct request *request, json_t *result)
{
    json_t *id = request->envelope.id;
    if (id) {
        exchange_reply(request->exchange, request->index, reply_with_result(id, result));
    } else {
        json_decref(result);
        exchange_pass(request->exchange);
    }
}

static bool follows_attach(const struct request *request)
{
    const struct request *earlier = request->older;
    while (earlier && !earlier->method->adds_target)
        earlier = earlier->older;
    return earlier != NULL;
}

/* A script may send `attach` and what depends on it in one go. Unless it names a target, it does
 * not mean the dead one that an earlier run has left. */
static struct target *find_target(const struct request *request, struct error *error)
{
    int64_t id = param_integer(request->envelope.params, "target");
    do {
        struct target *target = target_find(id, error);
        if ((target && (id || target_is_alive(target))) || !follows_attach(request))
            return target;
        target_release(target);
    } while (task_wait(&request->dispatcher->progress, FOREVER) != WAKE_CANCELLED);
    error_cancelled(error);
    return NULL;
}

static void make_way(struct request *request)
{
    request->claim = NULL;
    task_wake_all(&request->successors);
}

void call_make_way(const struct call *call)
{
    make_way(call->request);
}

static bool await_turn(struct request *request, const struct target *target, struct error *error)
{
    request->claim = target;
    for (struct request *earlier = request->older; earlier;) {
        if (earlier->claim != target)
            earlier = earlier->older;
        else if (task_wait(&earlier->successors, FOREVER) == WAKE_CANCELLED)
            return error_cancelled(error);
        else
            earlier = request->older;
    }
    if (!request->method->may_be_large)
        make_way(request);
    return true;
}

static json_t *call_method(struct request *request, struct error *error)
{
    struct call call = {
        .params = request->envelope.params,
        .is_notification = !request->envelope.id,
        .dispatcher = request->dispatcher,
        .request = request,
    };
    if (task_cancelled()) {
        error_cancelled(error);
        return NULL;
    }
    if (method_takes_target(request->method) && !(call.target = find_target(request, error)))
        return NULL;
    error_no_memory(error); /* the one failure that a method need not spell out */
    json_t *result = !call.target || await_turn(request, call.target, error)
                         ? request->method->run(&call, error)
                         : NULL;
    make_way(request);
    target_release(call.target);
    return result;
}

static void carry_out(struct request *request)
{
    struct error error;
    json_t *result = call_method(request, &error);
    if (result)
        succeed(request, result);
    else
        fail(request, rpc_code_of(error.kind), &error);
}

static void enlist(struct request *request)
{
    struct dispatcher *dispatcher = request->dispatcher;
    request->older = dispatcher->newest;
    if (request->older)
        request->older->newer = request;
    dispatcher->newest = request;
    dispatcher->pending++;
    total_pending++;
}

static void retire(struct request *request)
{
    struct dispatcher *dispatcher = request->dispatcher;
    if (request->older)
        request->older->newer = request->newer;
    *(request->newer ? &request->newer->older : &dispatcher->newest) = request->older;
    dispatcher->pending--;
    total_pending--;
    dispatcher->stalled = false;
    task_wake_all(&dispatcher->progress);
    free(request);
}

static void request_task(void *argument)
{
    carry_out(argument);
    retire(argument);
}

/* A client that merely writes faster than we work is slowed down. One whose requests do not end is
 * refused instead, since its next message may be the one that cancels them. */
static bool find_room(struct dispatcher *dispatcher, struct error *error)
{
    if (dispatcher->pending >= RPC_PENDING_LIMIT && !dispatcher->stalled)
        dispatcher->stalled = task_wait(&dispatcher->progress, stall_time) != WAKE_READY;
    if (dispatcher->pending < RPC_PENDING_LIMIT && total_pending < RPC_TOTAL_PENDING_LIMIT)
        return true;
    return error_set(error, ERROR_LIMIT,
                     "too many requests are under way (the limit is %d for a client and %d in "
                     "all); wait for some, or cancel them",
                     RPC_PENDING_LIMIT, RPC_TOTAL_PENDING_LIMIT);
}

static bool spawn(const struct request *model, struct error *error)
{
    if (!find_room(model->dispatcher, error))
        return false;
    struct request *request = malloc(sizeof *request);
    if (!request)
        return error_no_memory(error);
    *request = *model;
    request->task = task_spawn(request_task, request);
    if (!request->task) {
        free(request);
        return error_no_memory(error);
    }
    enlist(request);
    return true;
}

static void start(struct dispatcher *dispatcher, struct exchange *exchange, size_t index)
{
    struct request request = {.dispatcher = dispatcher, .exchange = exchange, .index = index};
    struct error error;
    if (!envelope_read(exchange_request(exchange, index), &request.envelope, &error))
        fail(&request, RPC_INVALID_REQUEST, &error);
    else if (!(request.method = method_find(request.envelope.method, &error)))
        fail(&request, RPC_METHOD_NOT_FOUND, &error);
    else if (!method_accepts(request.method, request.envelope.params, &error))
        fail(&request, RPC_INVALID_PARAMS, &error);
    else if (request.method->never_waits)
        carry_out(&request);
    else if (!spawn(&request, &error))
        fail(&request, rpc_code_of(error.kind), &error);
}

void dispatcher_accept(struct dispatcher *dispatcher, struct text message)
{
    struct error error;
    enum rpc_code code;
    json_t *parsed = message_parse(message, &code, &error);
    if (!parsed) {
        exchange_refuse(dispatcher->channel, NULL, code, &error);
        return;
    }
    struct exchange *exchange = exchange_new(dispatcher->channel, parsed);
    json_decref(parsed);
    if (!exchange) {
        error_no_memory(&error);
        exchange_refuse(dispatcher->channel, NULL, RPC_INTERNAL_ERROR, &error);
        return;
    }
    size_t count = exchange_size(exchange); /* the last request may free it */
    for (size_t i = 0; i < count; i++)
        start(dispatcher, exchange, i);
}

void dispatcher_cancel(struct dispatcher *dispatcher, const json_t *id)
{
    for (struct request *request = dispatcher->newest; request; request = request->older) {
        if (request->envelope.id && (!id || json_equal(id, request->envelope.id)))
            task_cancel(request->task);
    }
}

void dispatcher_cancel_open_ended(struct dispatcher *dispatcher)
{
    for (struct request *request = dispatcher->newest; request; request = request->older) {
        if (request->method->awaits_stop && !param_integer(request->envelope.params, "timeoutMs"))
            task_cancel(request->task);
    }
}

void dispatcher_drain(struct dispatcher *dispatcher)
{
    while (dispatcher->pending > 0 && !task_cancelled())
        task_wait(&dispatcher->progress, FOREVER);
    for (struct request *request = dispatcher->newest; request; request = request->older)
        task_cancel(request->task);
    task_shield();
    while (dispatcher->pending > 0)
        task_wait(&dispatcher->progress, FOREVER);
    task_unshield();
}
