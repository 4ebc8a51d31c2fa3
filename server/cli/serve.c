#include "server/cli/commands.h"

#include "server/cli/operands.h"
#include "server/loop/task.h"
#include "server/net/socket.h"
#include "server/rpc/client.h"
#include "server/rpc/server.h"

#include <sys/stat.h>

static bool check_usage(const struct options *options, struct error *error)
{
    const char *fault = NULL;
    if (options->share && options->operands.count == 0)
        fault = "--share needs the ENDPOINT of a stub";
    else if (options->listen && !options->token_file)
        fault = "--listen needs --token-file FILE, since anyone may connect to a port";
    else if (options->token_file && !options->listen)
        fault = "--token-file is of use only with --listen";
    return !fault || error_set(error, ERROR_INVALID_PARAMS, "%s", fault);
}

static bool uses_unix_socket(const struct options *options)
{
    return options->socket || !(options->listen || options->stdio);
}

/* Found out before attaching, since some stubs take one connection in their life. */
static bool check_socket_is_free(const char *socket, struct error *error)
{
    struct rpc_client client = {.socket_path = socket};
    if (!listener_check(socket, "--socket", error))
        return false;
    json_t *greeting = rpc_call(&client, "hello", NULL, error);
    json_decref(greeting);
    return (!greeting && !client.gave_up) ||
           error_set(error, ERROR_BUSY,
                     "a server is already listening at %s; use it, or choose another "
                     "path with --socket",
                     socket ? socket : "the default socket");
}

static bool attach_operands(const struct options *options, struct error *error)
{
    if (options->operands.count == 0) {
        options_warn_ignored(options, OPTIONS_OF_ATTACH " source-map",
                             "it applies only to an ENDPOINT on this command line; give one, or "
                             "leave the settings to 'attach'");
        return true;
    }
    if (uses_unix_socket(options) && !check_socket_is_free(options->socket, error))
        return false;
    struct target *target = operands_attach(options, 0, false, error);
    struct stop stop;
    bool ready = target && (options->stay ||
                            target_resume(target, &(struct resume_options){0}, &stop, error));
    target_release(target);
    return ready;
}

static void warn_of_open_token(const char *path)
{
    struct stat status;
    if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & S_IROTH))
        report("warning: other users can read the token in %s; give it mode 600", path);
}

static bool serve(struct rpc_server *server, const struct options *options, struct error *error)
{
    if (!rpc_server_start(server, error))
        return false;
    for (size_t i = 0; rpc_server_address(server, i); i++)
        report("listening on %s", rpc_server_address(server, i));
    warn_of_open_token(options->token_file);
    if (options->stdio)
        return rpc_serve_stdio(error);
    task_sleep(FOREVER);
    return true;
}

/* The socket appears only once the target is there, so a client need wait for nothing else. */
int command_serve(const struct options *options)
{
    struct rpc_server_options server_options = {
        .on_unix_socket = uses_unix_socket(options),
        .socket_path = options->socket,
        .listen = options->listen,
        .token_file = options->token_file,
    };
    struct error error;
    struct rpc_server *server =
        check_usage(options, &error) ? rpc_server_new(&server_options, &error) : NULL;
    if (!server)
        return command_failed(&error);
    bool served = attach_operands(options, &error) && serve(server, options, &error);
    task_shield();
    rpc_server_stop(server);
    targets_close(options->stay);
    task_unshield();
    return served ? STATUS_DONE : command_failed(&error);
}
