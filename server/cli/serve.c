#include "server/cli/commands.h"

#include "server/cli/operands.h"
#include "server/loop/task.h"
#include "server/rpc/client.h"
#include "server/rpc/server.h"

/* Found out before attaching, since some stubs take one connection in their life. */
static bool check_socket_is_free(const char *socket, struct error *error)
{
    json_t *greeting = rpc_call(socket, "hello", NULL, error);
    json_decref(greeting);
    return !greeting || error_set(error, ERROR_BUSY,
                                  "a server is already listening at %s; use it, or choose another "
                                  "path with --socket",
                                  socket ? socket : "the default socket");
}

static bool attach_operands(const struct options *options, struct error *error)
{
    if (options->operands.count == 0)
        return !options->share ||
               error_set(error, ERROR_INVALID_PARAMS, "--share needs the ENDPOINT of a stub");
    if (!check_socket_is_free(options->socket, error))
        return false;
    struct target *target = operands_attach(options, error);
    struct stop stop;
    bool ready = target && (options->stay ||
                            target_resume(target, &(struct resume_options){0}, &stop, error));
    target_release(target);
    return ready;
}

static bool serve_until_cancelled(const struct options *options, struct error *error)
{
    struct rpc_server_options server_options = {.socket_path = options->socket};
    struct rpc_server *server = rpc_server_start(&server_options, error);
    if (!server)
        return false;
    report("listening on %s", rpc_server_address(server));
    task_sleep(FOREVER);
    task_shield();
    rpc_server_stop(server);
    task_unshield();
    return true;
}

/* The socket appears only once the target is there, so a client need wait for nothing else. */
int command_serve(const struct options *options)
{
    struct error error;
    bool served = attach_operands(options, &error) && serve_until_cancelled(options, &error);
    task_shield();
    targets_close(options->stay);
    task_unshield();
    return served ? STATUS_DONE : command_failed(&error);
}
