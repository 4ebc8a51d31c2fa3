/* Whole sessions of an RPC client or an editor, with a core or a snapshot as the target. Each
 * request must get one reply.
 *
 * Input: a byte whose lowest bit chooses the adapter, and the rest a subject; lines, each with a
 * method, a space and its parameters. */
#include "server/dap/adapter.h"
#include "server/rpc/server.h"
#include "tests/fuzz/support/subjects.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { REQUEST_LIMIT = 24 };

struct session {
    bool is_editor;
    const struct subject *subject;
    json_int_t count;
};

/* No input may lead to another file, to a socket or to a program. False if it cannot be helped. */
static bool confine(const struct session *session, const char *method, json_t *params)
{
    static const char *const outward[] = {"sysroot", "debugDirs", "share"};
    bool attaches = strcmp(method, "attach") == 0;
    for (size_t i = 0; i < COUNT_OF(outward); i++)
        json_object_del(params, outward[i]);
    if (attaches)
        json_object_set_new(params, "endpoint", json_string(session->subject->core.path));
    if (attaches || strcmp(method, "unwind") == 0)
        json_object_set_new(params, "elf", json_pack("[s]", session->subject->elf.path));
    return strcmp(method, "launch") != 0;
}

/* The adapter reads nothing after `disconnect`. */
static bool write_request(struct session *session, FILE *stream, const char *line, size_t size)
{
    const char *space = memchr(line, ' ', size);
    size_t length = space ? (size_t)(space - line) : 0;
    json_t *method = space && !memchr(line, 0, length) ? json_stringn(line, length) : NULL;
    json_t *params = method ? json_loadb(space, size - length, 0, NULL) : NULL;
    bool goes_on = true;
    if (json_is_object(params) && confine(session, json_string_value(method), params)) {
        json_t *request = session->is_editor
                              ? json_pack("{sI ss sO sO}", "seq", ++session->count, "type",
                                          "request", "command", method, "arguments", params)
                              : json_pack("{sI ss sO sO}", "id", ++session->count, "jsonrpc", "2.0",
                                          "method", method, "params", params);
        fprintf(stream, "Content-Length: %zu\r\n\r\n", json_dumpb(request, NULL, 0, 0));
        require(json_dumpf(request, stream, 0) == 0);
        json_decref(request);
        goes_on = strcmp(json_string_value(method), "disconnect") != 0;
    }
    json_decref(method);
    json_decref(params);
    return goes_on;
}

static void write_requests(struct session *session, FILE *stream, const char *text, size_t size)
{
    for (const char *end = text + size, *last;
         session->count < REQUEST_LIMIT && (last = memchr(text, '\n', (size_t)(end - text))) &&
         write_request(session, stream, text, (size_t)(last - text));)
        text = last + 1;
    rewind(stream);
}

static void serve(void *argument)
{
    const struct session *session = argument;
    struct error error;
    require(session->is_editor ? dap_serve(&(struct attach_options){0}, &error)
                               : rpc_serve_stdio(&error));
    json_t *listing = targets_list(), *left = json_object_get(listing, "targets");
    for (size_t i = 0; i < json_array_size(left); i++) {
        json_t *id = json_object_get(json_array_get(left, i), "target");
        struct target *target = target_find(json_integer_value(id), &error);
        require(target && target_detach(target, LEAVE_AS_FOUND, NULL, &error));
        target_release(target);
    }
    json_decref(listing);
}

static void serve_streams(struct session *session, FILE *input, FILE *output)
{
    int own_input = dup(STDIN_FILENO), own_output = dup(STDOUT_FILENO);
    require(dup2(fileno(input), STDIN_FILENO) >= 0 && dup2(fileno(output), STDOUT_FILENO) >= 0);
    in_task(serve, session);
    require(dup2(own_input, STDIN_FILENO) >= 0 && dup2(own_output, STDOUT_FILENO) >= 0);
    close(own_input);
    close(own_output);
}

/* Memory never runs out here, so a method that says so has failed without telling why. */
static void check_replies(const struct session *session, FILE *stream)
{
    struct span all = read_stream_whole(stream);
    const char *text = (const char *)all.bytes;
    bool is_answered[REQUEST_LIMIT + 1] = {false};
    json_int_t count = 0;
    require(!strstr(text, "\"kind\":\"internal\""));
    for (char *body; *text;) {
        static const char heading[] = "Content-Length: ", gap[] = "\r\n\r\n";
        require(strncmp(text, heading, strlen(heading)) == 0);
        size_t size = strtoul(text + strlen(heading), &body, 10);
        body += strlen(gap);
        json_t *message = json_loadb(body, size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
        require(message);
        json_int_t id =
            json_integer_value(json_object_get(message, session->is_editor ? "request_seq" : "id"));
        require(id >= 0 && id <= session->count && !is_answered[id]);
        count += is_answered[id] = id > 0;
        json_decref(message);
        text = body + size;
    }
    require(count == session->count);
    free_copy(all);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size == 0)
        return 0;
    struct session session = {bytes[0] & 1, subject_of("requests", bytes[0] >> 1)};
    FILE *input = tmpfile(), *output = tmpfile();
    require(input && output);
    write_requests(&session, input, (const char *)bytes + 1, size - 1);
    serve_streams(&session, input, output);
    check_replies(&session, output);
    fclose(input);
    fclose(output);
    return 0;
}
