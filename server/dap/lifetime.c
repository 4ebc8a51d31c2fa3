/* Getting a target, and letting it go. */
#include "server/dap/session.h"

#include "server/base/json.h"
#include "server/rpc/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ENTRY_ARGUMENT                                                                  \
    {                                                                                   \
        "stopOnEntry", PARAM_BOOLEAN, .summary = "stay halted until the user continues" \
    }

/* Beside those of the method `attach`. */
static const struct param attach_arguments[] = {
    ENTRY_ARGUMENT,
    {"tasks", PARAM_BOOLEAN, .summary = "list every task, or only those that run"},
    {0},
};
static const struct param word = {.type = PARAM_TEXT, .may_be_empty = true};

const struct param initialize_arguments[] = {
    {"linesStartAt1", PARAM_BOOLEAN, .summary = "false if lines count from 0"},
    {"columnsStartAt1", PARAM_BOOLEAN, .summary = "false if columns count from 0"},
    {"pathFormat", PARAM_TEXT, .summary = "how sources are named"},
    {0},
};

const struct param launch_arguments[] = {
    {"program", PARAM_TEXT, "the ELF file to run under qemu-user", .required = true},
    {"args", PARAM_LIST, "its arguments", .parts = &word},
    {"cwd", PARAM_TEXT, .summary = "its working directory"},
    {"env", PARAM_MAP, "what to add to its environment", .parts = &word},
    SYSROOT_PARAM,
    DEBUG_DIRS_PARAM,
    SOURCE_MAP_PARAM,
    ENTRY_ARGUMENT,
    {0},
};

static void invite_settings(struct session *session, json_t *data)
{
    if (!task_cancelled())
        peer_event(&session->peer, "initialized", json_incref(data));
}

static json_t *capabilities(void)
{
    static const char *const names[] = {
        "supportsConfigurationDoneRequest", "supportsDelayedStackTraceLoading",
        "supportsEvaluateForHovers",        "supportsExceptionInfoRequest",
        "supportsFunctionBreakpoints",      "supportsInstructionBreakpoints",
        "supportsModulesRequest",           "supportsReadMemoryRequest",
        "supportsSteppingGranularity",      "supportSuspendDebuggee"};
    json_t *body = json_pack("{s[{ss ss ss sb}]}", "exceptionBreakpointFilters", "filter",
                             FAULTS_FILTER, "label", "Machine faults", "description",
                             "Stop a bare machine at a fault. A program always stops at a crash.",
                             "default", true);
    bool complete = true;
    for (size_t i = 0; complete && i < COUNT_OF(names); i++)
        complete = json_put(body, names[i], json_true());
    return json_finish(body, complete);
}

json_t *dap_initialize(struct session *session, json_t *arguments, struct error *error)
{
    const char *format = param_text(arguments, "pathFormat");
    if (format && strcmp(format, "path") != 0) {
        error_set(error, ERROR_UNSUPPORTED,
                  "sources are named by paths; set 'pathFormat' to \"path\"");
        return NULL;
    }
    session->origin.lines_from_0 = json_is_false(param_value(arguments, "linesStartAt1"));
    session->origin.columns_from_0 = json_is_false(param_value(arguments, "columnsStartAt1"));
    if (!job_start(session, invite_settings, json_object(), false))
        return NULL;
    return capabilities();
}

static struct attach_options with_defaults(struct attach_options options,
                                           const struct attach_options *defaults)
{
    if (!options.sysroot)
        options.sysroot = defaults->sysroot;
    if (options.debug_dir_count == 0) {
        options.debug_dirs = defaults->debug_dirs;
        options.debug_dir_count = defaults->debug_dir_count;
    }
    if (options.source_map_count == 0) {
        options.source_map = defaults->source_map;
        options.source_map_count = defaults->source_map_count;
    }
    options.allow_writes |= defaults->allow_writes;
    options.verbose = defaults->verbose;
    return options;
}

static json_t *begin_if_ready(struct session *session)
{
    if (session->target)
        target_watch_breakpoints(session->target, breakpoints_on_change, session);
    return !session->target || !session->configured ||
                   job_start(session, session_begin, json_null(), true)
               ? json_object()
               : NULL;
}

json_t *dap_configuration_done(struct session *session, json_t *arguments, struct error *error)
{
    (void)arguments, (void)error;
    if (session->configured)
        return json_object();
    session->configured = true;
    return begin_if_ready(session);
}

json_t *dap_attach(struct session *session, json_t *arguments, struct error *error)
{
    struct attach_options given;
    if (!params_check(attach_arguments, arguments, error) ||
        !attach_options_read(&given, arguments, error))
        return NULL;
    struct attach_options options = with_defaults(given, session->defaults);
    session->target = target_attach(&options, error);
    attach_options_free(&given);
    session->stops_on_entry = !json_is_false(param_value(arguments, "stopOnEntry"));
    session->tasks = !param_value(arguments, "tasks") ? TASKS_IF_FEW
                     : param_flag(arguments, "tasks") ? TASKS_ALL
                                                      : TASKS_RUNNING;
    return session->target ? begin_if_ready(session) : NULL;
}

/* This process serves one program, which inherits both. */
static bool prepare_surroundings(json_t *arguments, struct error *error)
{
    const char *folder = param_text(arguments, "cwd");
    if (folder && chdir(folder) != 0)
        return error_set(error, ERROR_BAD_FILE, "cannot enter %s: %s; check 'cwd'", folder,
                         strerror(errno));
    json_t *variables = param_value(arguments, "env");
    for (void *at = json_object_iter(variables); at; at = json_object_iter_next(variables, at)) {
        const char *name = json_object_iter_key(at);
        if (setenv(name, json_string_value(json_object_iter_value(at)), 1) != 0)
            return error_set(error, ERROR_INVALID_PARAMS, "cannot set 'env.%.64s': %s", name,
                             strerror(errno));
    }
    return true;
}

static bool start_program(struct session *session, struct launch_options options,
                          struct error *error)
{
    int streams[3];
    if (!console_open(&session->console, &session->peer, streams, error))
        return false;
    options.streams = streams;
    session->launch = launch_start(&options, error);
    for (size_t i = 0; i < 3; i++)
        close(streams[i]);
    if (!session->launch) {
        console_close(&session->console);
        return false;
    }
    session->target = target_find(target_status(launch_target(session->launch)).target, error);
    return session->target != NULL;
}

/* The list is the caller's, but not its words. */
static const char **command_of(const json_t *arguments)
{
    const json_t *args = param_value(arguments, "args");
    const char **command = calloc(json_array_size(args) + 2, sizeof *command);
    for (size_t i = 0; command && i <= json_array_size(args); i++)
        command[i] =
            i ? json_string_value(json_array_get(args, i - 1)) : param_text(arguments, "program");
    return command;
}

/* Only what launch_arguments has checked. */
static json_t *file_arguments(const json_t *arguments)
{
    return json_pack("{sO? sO? sO?}", "sysroot", param_value(arguments, "sysroot"), "debugDirs",
                     param_value(arguments, "debugDirs"), "sourceMap",
                     param_value(arguments, "sourceMap"));
}

json_t *dap_launch(struct session *session, json_t *arguments, struct error *error)
{
    const char **command = command_of(arguments);
    json_t *files = file_arguments(arguments);
    struct attach_options given;
    bool started = false;
    if (command && files && attach_options_read(&given, files, error)) {
        struct launch_options options = {.arguments = command,
                                         .attach = with_defaults(given, session->defaults)};
        started = prepare_surroundings(arguments, error) && start_program(session, options, error);
        attach_options_free(&given);
    }
    json_decref(files);
    free(command);
    session->stops_on_entry = param_flag(arguments, "stopOnEntry");
    return started ? begin_if_ready(session) : NULL;
}

bool session_let_go(struct session *session, bool stay, struct error *error)
{
    bool left = true;
    if (session->launch) {
        launch_end(session->launch);
    } else if (session->target) {
        struct warnings warnings = {0};
        left = target_detach(session->target, leaving_for(stay), &warnings, error);
        session_warn(session, &warnings);
        warnings_clear(&warnings);
    }
    console_close(&session->console);
    target_release(session->target);
    return left;
}
