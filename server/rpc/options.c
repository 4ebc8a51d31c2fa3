#include "server/rpc/options.h"

#include <stdlib.h>

/* A client that has just started a stub cannot tell when it begins to listen. */
static const double attach_patience = 1.0;

static const struct param elf_fields[] = {
    {"path", PARAM_TEXT, "an ELF file on the server's host", .required = true},
    {"bias", PARAM_ADDRESS, .summary = "what is added to the file's addresses in the target"},
    {0},
};
static const struct param elf_item = {.type = PARAM_RECORD, .parts = elf_fields};
static const struct param text_item = {.type = PARAM_TEXT};

const struct param attach_params[] = {
    {"endpoint", PARAM_TEXT, "where the stub listens, such as \"localhost:1234\"",
     .required = true},
    {"elf", PARAM_LIST, "the target's ELF files, the main program first", .parts = &elf_item},
    {"sysroot", PARAM_TEXT, .summary = "the directory that holds the target's libraries"},
    {"debugDirs", PARAM_LIST, "directories of separate debug files", .parts = &text_item},
    {"arch", PARAM_TEXT, .summary = "the processor, for a stub that cannot tell"},
    {0},
};

const struct param backtrace_params[] = {
    TARGET_PARAM,
    {"thread", PARAM_INTEGER, .summary = "one thread's id, in place of all threads"},
    {"start", PARAM_INTEGER, "how many of the innermost frames to leave out", .most = FRAME_LIMIT},
    {"maxFrames", PARAM_INTEGER, "the most frames to give for each thread", .least = 1,
     .most = FRAME_LIMIT},
    {0},
};

static struct elf_operand read_elf_operand(const json_t *item)
{
    if (json_is_string(item))
        return (struct elf_operand){.path = json_string_value(item)};
    return (struct elf_operand){
        .path = param_text(item, "path"),
        .has_bias = param_value(item, "bias") != NULL,
        .bias = param_address(item, "bias"),
    };
}

bool attach_request_read(struct attach_request *request, const json_t *params, struct error *error)
{
    const json_t *elf = param_value(params, "elf");
    const json_t *debug_dirs = param_value(params, "debugDirs");
    /* One spare, since an allocation of nothing may look like a failure. */
    request->elf = calloc(json_array_size(elf) + 1, sizeof *request->elf);
    request->debug_dirs = calloc(json_array_size(debug_dirs) + 1, sizeof *request->debug_dirs);
    if (!request->elf || !request->debug_dirs) {
        attach_request_free(request);
        return error_no_memory(error);
    }
    for (size_t i = 0; i < json_array_size(elf); i++)
        request->elf[i] = read_elf_operand(json_array_get(elf, i));
    for (size_t i = 0; i < json_array_size(debug_dirs); i++)
        request->debug_dirs[i] = json_string_value(json_array_get(debug_dirs, i));
    request->options = (struct attach_options){
        .endpoint = param_text(params, "endpoint"),
        .elf = request->elf,
        .elf_count = json_array_size(elf),
        .sysroot = param_text(params, "sysroot"),
        .debug_dirs = request->debug_dirs,
        .debug_dir_count = json_array_size(debug_dirs),
        .arch = param_text(params, "arch"),
        .patience = attach_patience,
    };
    return true;
}

void attach_request_free(struct attach_request *request)
{
    free(request->elf);
    free(request->debug_dirs);
}

void backtrace_request_read(struct backtrace_request *request, const json_t *params)
{
    request->thread = param_integer(params, "thread");
    request->options = (struct backtrace_options){
        .thread = param_value(params, "thread") ? &request->thread : NULL,
        .start = (size_t)param_integer(params, "start"),
        .max_frames = (size_t)param_integer(params, "maxFrames"),
    };
}
