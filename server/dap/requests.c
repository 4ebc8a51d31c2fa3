/* The requests: one table of their arguments, of what they need, and of who serves them. */
#include "server/dap/session.h"

#include "server/rpc/options.h"

#include <string.h>

enum need { NEEDS_NOTHING, NEEDS_NO_TARGET, NEEDS_TARGET, NEEDS_STOP };

struct request {
    const char *command;
    const struct param *arguments; /* others are ignored: editors add their own */
    enum need need;
    handler *run;
};

static const struct param no_arguments[] = {{0}};

static const struct param step_arguments[] = {
    {"threadId", PARAM_INTEGER, "the thread to step", .least = INT64_MIN},
    {"granularity", PARAM_TEXT, .summary = "\"instruction\"; any other means a line"},
    {0},
};

static const struct param breakpoints_arguments[] = {
    {"breakpoints", PARAM_LIST, .summary = "all that are wanted"},
    {0},
};

static const struct param filters_arguments[] = {
    {"filters", PARAM_LIST, "the ids of those that are on", .parts = &text_item},
    {0},
};

static const struct param thread_arguments[] = {
    {"threadId", PARAM_INTEGER, "an id from 'threads'", .least = INT64_MIN},
    {0},
};

static const struct param stack_arguments[] = {
    {"threadId", PARAM_INTEGER, "an id from 'threads'", .required = true, .least = INT64_MIN},
    {"startFrame", PARAM_INTEGER, "how many frames to leave out", .most = FRAME_LIMIT},
    {"levels", PARAM_INTEGER, .summary = "the most frames to give; 0 for all"},
    {0},
};

static const struct param scopes_arguments[] = {
    {"frameId", PARAM_INTEGER, "an id from 'stackTrace'", .required = true},
    {0},
};

static const struct param variables_arguments[] = {
    {"variablesReference", PARAM_INTEGER, "a reference from 'scopes'", .required = true},
    {"start", PARAM_INTEGER, "how many to leave out", .most = INT32_MAX},
    {"count", PARAM_INTEGER, .summary = "the most to give; 0 for all"},
    {0},
};

static const struct param evaluate_arguments[] = {
    {"expression", PARAM_TEXT, "a name, with . -> [N] * or &", .required = true},
    {"frameId", PARAM_INTEGER, .summary = "an id from 'stackTrace'; without it, only globals"},
    {0},
};

static const struct param modules_arguments[] = {
    {"startModule", PARAM_INTEGER, .summary = "how many to leave out"},
    {"moduleCount", PARAM_INTEGER, .summary = "the most to give; 0 for all"},
    {0},
};

static const struct param memory_arguments[] = {
    {"memoryReference", PARAM_ADDRESS, "an address", .required = true},
    {"offset", PARAM_INTEGER, "what to add to it", .least = INT64_MIN},
    {"count", PARAM_INTEGER, "how many bytes to read", .required = true},
    {0},
};

static const struct request requests[] = {
    {"initialize", initialize_arguments, NEEDS_NOTHING, dap_initialize},
    {"attach", attach_params, NEEDS_NO_TARGET, dap_attach},
    {"launch", launch_arguments, NEEDS_NO_TARGET, dap_launch},
    {"configurationDone", no_arguments, NEEDS_NOTHING, dap_configuration_done},
    {"setBreakpoints", breakpoints_arguments, NEEDS_NOTHING, dap_set_line_breakpoints},
    {"setFunctionBreakpoints", breakpoints_arguments, NEEDS_NOTHING, dap_set_function_breakpoints},
    {"setInstructionBreakpoints", breakpoints_arguments, NEEDS_NOTHING,
     dap_set_instruction_breakpoints},
    {"setExceptionBreakpoints", filters_arguments, NEEDS_NOTHING, dap_set_exception_breakpoints},
    {"continue", no_arguments, NEEDS_TARGET, dap_continue},
    {"pause", no_arguments, NEEDS_TARGET, dap_pause},
    {"next", step_arguments, NEEDS_STOP, dap_next},
    {"stepIn", step_arguments, NEEDS_STOP, dap_step_in},
    {"stepOut", step_arguments, NEEDS_STOP, dap_step_out},
    {"threads", no_arguments, NEEDS_NOTHING, dap_threads},
    {"stackTrace", stack_arguments, NEEDS_STOP, dap_stack_trace},
    {"scopes", scopes_arguments, NEEDS_STOP, dap_scopes},
    {"variables", variables_arguments, NEEDS_STOP, dap_variables},
    {"evaluate", evaluate_arguments, NEEDS_STOP, dap_evaluate},
    {"exceptionInfo", thread_arguments, NEEDS_STOP, dap_exception_info},
    {"modules", modules_arguments, NEEDS_TARGET, dap_modules},
    {"readMemory", memory_arguments, NEEDS_TARGET, dap_read_memory},
    {0},
};

static bool check_need(const struct session *session, enum need need, struct error *error)
{
    if (need == NEEDS_NOTHING)
        return true;
    if (need == NEEDS_NO_TARGET)
        return !session->target ||
               error_set(error, ERROR_BUSY, "this adapter has its target; start another one");
    if (!session->target)
        return error_set(error, ERROR_NO_TARGET, "there is no target; attach or launch first");
    enum target_state state = target_status(session->target).state;
    if (state == TARGET_RUNNING && need == NEEDS_STOP)
        return error_set(error, ERROR_RUNNING, "the target is running; pause it first");
    if (state == TARGET_EXITED)
        return error_set(error, ERROR_EXITED, "the program has exited; start it again");
    return state != TARGET_DISCONNECTED ||
           error_set(error, ERROR_DISCONNECTED, "the link to the stub is closed; start again");
}

static void refuse_unknown(const char *command, struct error *error)
{
    static const char *const writers[] = {"setVariable", "setExpression", "writeMemory", "goto",
                                          "restartFrame"};
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        if (strcmp(command, writers[i]) == 0) {
            error_set(
                error, ERROR_UNSUPPORTED,
                "farstack never changes the target; for that, attach with 'share' and use GDB");
            return;
        }
    }
    /* An editor asks for a source that it cannot open by its path. */
    if (strcmp(command, "source") == 0)
        error_set(error, ERROR_BAD_FILE,
                  "this frame's source is not here; if it was built elsewhere, give 'sourceMap'");
    else
        error_set(error, ERROR_UNSUPPORTED, "farstack has no '%.64s'; for that, use a debugger",
                  command);
}

static json_t *carry_out(struct session *session, json_t *message, struct error *error)
{
    const char *command = param_text(message, "command");
    json_t *arguments = param_value(message, "arguments");
    const struct request *request = requests;
    while (request->command && !(command && strcmp(request->command, command) == 0))
        request++;
    if (task_cancelled()) {
        error_cancelled(error);
    } else if (!request->command) {
        refuse_unknown(command ? command : "", error);
    } else if (params_check(request->arguments, arguments, error) &&
               check_need(session, request->need, error)) {
        error_no_memory(error);
        return request->run(session, arguments, error);
    }
    return NULL;
}

void request_serve(struct session *session, json_t *data)
{
    struct error error;
    json_t *body = carry_out(session, data, &error);
    if (body)
        peer_respond(&session->peer, data, body);
    else
        peer_refuse(&session->peer, data, &error);
}
