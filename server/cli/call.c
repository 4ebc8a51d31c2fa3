#include "server/cli/commands.h"

#include "server/base/json_reader.h"
#include "server/cli/output.h"
#include "server/loop/task.h"
#include "server/rpc/client.h"
#include "server/rpc/framing.h"
#include "server/rpc/limits.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool read_input(struct queue *input, struct error *error)
{
    enum { PIECE = 64 << 10 };
    for (ssize_t size = 1; size != 0;) {
        if (input->size > RPC_REQUEST_LIMIT)
            return error_set(error, ERROR_LIMIT, "the parameters are longer than %d MiB",
                             RPC_REQUEST_LIMIT >> 20);
        if (!queue_reserve(input, PIECE))
            return error_no_memory(error);
        if (task_wait_readable(STDIN_FILENO, FOREVER) == WAKE_CANCELLED)
            return error_cancelled(error);
        if ((size = read(STDIN_FILENO, input->bytes + input->size, PIECE)) > 0)
            input->size += (size_t)size;
        else if (size < 0 && !io_must_wait())
            return error_set(error, ERROR_BAD_FILE, "cannot read standard input: %s",
                             strerror(errno));
    }
    return true;
}

static bool parse_params(struct text text, json_t **params, struct error *error)
{
    json_error_t fault;
    bool lacks_memory;
    text = text_without_mark(text);
    *params = json_read(text.bytes, text.size, JSON_DECODE_ANY, &fault, &lacks_memory);
    if (lacks_memory)
        return error_no_memory(error);
    if (!*params)
        return error_set(
            error, ERROR_INVALID_PARAMS,
            "the parameters are not JSON: %s, in line %d; write them as in '{\"target\": 1}'",
            fault.text, fault.line);
    return json_is_object(*params) ||
           error_set(error, ERROR_INVALID_PARAMS,
                     "the parameters must be a JSON object, as in '{\"target\": 1}'");
}

static bool read_params(const struct word_list *operands, json_t **params, struct error *error)
{
    *params = NULL;
    if (operands->count > 2)
        return error_set(error, ERROR_INVALID_PARAMS,
                         "too many operands; put the JSON in single quotes, or give - and send it "
                         "to standard input");
    if (operands->count < 2)
        return true;
    const char *word = operands->words[1];
    if (strcmp(word, "-") != 0)
        return parse_params((struct text){word, strlen(word)}, params, error);
    struct queue input = {0};
    bool parsed = read_input(&input, error) &&
                  parse_params((struct text){input.bytes, input.size}, params, error);
    queue_free(&input);
    return parsed;
}

/* It asks with `hello`, since the user's request must not be sent twice. */
static bool await_server(struct rpc_client *client, double seconds, struct error *error)
{
    const double pause = 0.01, deadline = task_now() + seconds;
    json_t *greeting;
    while (!(greeting = rpc_call(client, "hello", NULL, error))) {
        if (error->kind != ERROR_CONNECT_FAILED || task_now() >= deadline)
            return false;
        if (task_sleep(pause) == WAKE_CANCELLED)
            return error_cancelled(error);
    }
    json_decref(greeting);
    return true;
}

static int call_and_print(const struct options *options, json_t *params,
                          const struct output *output)
{
    struct error error;
    struct rpc_client client = {.socket_path = options->socket};
    bool is_there = options->wait == 0 || await_server(&client, options->wait, &error);
    json_t *result =
        is_there ? rpc_call(&client, options->operands.words[0], params, &error) : NULL;
    if (!result) {
        report("%s (%s)", error.message, error_kind_name(error.kind));
        return STATUS_FAILED;
    }
    bool printed = output_json(output, result, &error);
    json_decref(result);
    return printed ? STATUS_DONE : command_failed(&error);
}

int command_call(const struct options *options)
{
    struct output output = output_of(options, STDOUT_FILENO);
    struct error error;
    json_t *params;
    int status = read_params(&options->operands, &params, &error) && output_check(&output, &error)
                     ? call_and_print(options, params, &output)
                     : command_failed(&error);
    json_decref(params);
    return status;
}
