#include "server/cli/commands.h"

#include "server/base/json_reader.h"
#include "server/cli/output.h"
#include "server/loop/task.h"
#include "server/rpc/client.h"

#include <string.h>
#include <unistd.h>

static bool read_params(const struct word_list *operands, json_t **params, struct error *error)
{
    *params = NULL;
    if (operands->count > 2)
        return error_set(error, ERROR_INVALID_PARAMS,
                         "too many operands; put the JSON in single quotes");
    if (operands->count < 2)
        return true;
    json_error_t fault;
    bool lacks_memory;
    const char *text = operands->words[1];
    *params = json_read(text, strlen(text), JSON_DECODE_ANY, &fault, &lacks_memory);
    if (lacks_memory)
        return error_no_memory(error);
    if (!*params)
        return error_set(error, ERROR_INVALID_PARAMS,
                         "the parameters are not JSON: %s; write them as in '{\"target\": 1}'",
                         fault.text);
    return json_is_object(*params) ||
           error_set(error, ERROR_INVALID_PARAMS,
                     "the parameters must be a JSON object, as in '{\"target\": 1}'");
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
