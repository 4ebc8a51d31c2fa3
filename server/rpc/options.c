#include "server/rpc/options.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A client that has just started a stub cannot tell when it begins to listen. */
static const double attach_patience = 1.0;

static const struct param elf_fields[] = {
    {"path", PARAM_TEXT, "an ELF file on the server's host", .required = true},
    {"bias", PARAM_ADDRESS, .summary = "what is added to the file's addresses in the target"},
    {0},
};
static const struct param elf_item = {.type = PARAM_RECORD, .parts = elf_fields};
static const struct param range_fields[] = {
    {"start", PARAM_ADDRESS, "the first address", .required = true},
    {"end", PARAM_ADDRESS, "the address after the last", .required = true},
    {0},
};
static const struct param range_item = {.type = PARAM_RECORD, .parts = range_fields};
static const struct param address_item = {.type = PARAM_ADDRESS};
const struct param text_item = {.type = PARAM_TEXT};

const struct param attach_params[] = {
    {"endpoint", PARAM_TEXT, "where the stub listens, such as \"localhost:1234\"",
     .required = true},
    {"elf", PARAM_LIST, "the target's ELF files, the main program first", .parts = &elf_item},
    SYSROOT_PARAM,
    DEBUG_DIRS_PARAM,
    SOURCE_MAP_PARAM,
    {"arch", PARAM_TEXT, .summary = "the processor, for a stub that cannot tell"},
    {"baud", PARAM_INTEGER, "the speed of a serial device", .least = 1, .most = INT32_MAX},
    {"ram", PARAM_LIST, "where a machine's stacks may lie", .parts = &range_item},
    {"registers", PARAM_MAP, "values for registers that the stub lacks", .parts = &address_item},
    {"monitor", PARAM_LIST, "commands for the stub, sent on connecting", .parts = &text_item},
    {"allowWrites", PARAM_BOOLEAN, .summary = "permit writes that are undone afterwards"},
    {"share", PARAM_TEXT, .summary = "an endpoint at which a debugger may reach the stub"},
    {0},
};

/* clang-format off */
#define VALUE_PARAMS \
    {"arguments", PARAM_BOOLEAN, .summary = "give each frame's arguments"}, \
    {"locals", PARAM_BOOLEAN, .summary = "give its local variables as well"}, \
    {"print", PARAM_LIST, "globals, or paths from them, to give as 'values'", .parts = &text_item}
/* clang-format on */

const struct param backtrace_params[] = {
    TARGET_PARAM,
    {"thread", PARAM_INTEGER, "one thread's id, in place of all threads", .least = INT64_MIN},
    {"start", PARAM_INTEGER, "how many of the innermost frames to leave out", .most = FRAME_LIMIT},
    {"maxFrames", PARAM_INTEGER, "the most frames to give for each thread", .least = 1,
     .most = FRAME_LIMIT},
    {"followOverflow", PARAM_BOOLEAN,
     .summary = "without start and maxFrames, give both ends of a stack that has overflowed"},
    {"registers", PARAM_BOOLEAN, .summary = "give each frame's recovered registers"},
    TASKS_PARAM,
    PROCESS_PARAM,
    VALUE_PARAMS,
    {"snapshot", PARAM_BOOLEAN, .summary = "also give a snapshot of all threads"},
    {"from", PARAM_MAP, "registers to start from, in place of the thread's",
     .parts = &address_item},
    {0},
};

static const struct param memory_fields[] = {
    {"address", PARAM_ADDRESS, "of the first byte", .required = true},
    {"data", PARAM_TEXT, "in hex; empty if the need at this address cannot be read",
     .required = true, .may_be_empty = true},
    {0},
};
static const struct param memory_item = {.type = PARAM_RECORD, .parts = memory_fields};

const struct param unwind_params[] = {
    {"elf", PARAM_LIST, "the target's ELF files, the main program first", .required = true,
     .parts = &elf_item},
    {"registers", PARAM_MAP, "the thread's registers, as GDB names them", .required = true,
     .parts = &address_item},
    {"memory", PARAM_LIST, "all the bytes that have been read so far", .parts = &memory_item},
    {"auxv", PARAM_MAP, "a process's auxiliary vector, by type", .parts = &address_item},
    {"machine", PARAM_BOOLEAN,
     .summary = "a bare machine, or a process; by default the file tells"},
    SYSROOT_PARAM,
    DEBUG_DIRS_PARAM,
    SOURCE_MAP_PARAM,
    {"arch", PARAM_TEXT, .summary = "the processor that the files must be for"},
    {"ram", PARAM_LIST, "where a machine's stacks may lie", .parts = &range_item},
    {"start", PARAM_INTEGER, "how many of the innermost frames to leave out", .most = FRAME_LIMIT},
    {"maxFrames", PARAM_INTEGER, "the most frames to give", .least = 1, .most = FRAME_LIMIT},
    VALUE_PARAMS,
    {0},
};

/* `key` is NULL for an item of a list. */
typedef void item_reader(const char *key, const json_t *value, void *item);

static void read_text(const char *key, const json_t *value, void *item)
{
    (void)key;
    *(const char **)item = json_string_value(value);
}

static void read_elf(const char *key, const json_t *value, void *item)
{
    (void)key;
    *(struct elf_operand *)item = (struct elf_operand){
        .path = json_is_string(value) ? json_string_value(value) : param_text(value, "path"),
        .has_bias = param_value(value, "bias") != NULL,
        .bias = param_address(value, "bias"),
    };
}

static void read_range(const char *key, const json_t *value, void *item)
{
    (void)key;
    *(struct address_range *)item =
        (struct address_range){param_address(value, "start"), param_address(value, "end")};
}

static void read_mapping(const char *key, const json_t *value, void *item)
{
    *(struct path_mapping *)item = (struct path_mapping){key, json_string_value(value)};
}

static void read_register(const char *key, const json_t *value, void *item)
{
    *(struct named_value *)item = (struct named_value){key, address_value(value)};
}

/* Makes an array of a list or a map, which may be left out. NULL when out of memory. */
static void *read_items(const json_t *params, const char *name, item_reader *read, size_t item_size,
                        size_t *count)
{
    json_t *all = param_value(params, name);
    *count = json_array_size(all) + json_object_size(all);
    /* One spare, since an allocation of nothing may look like a failure. */
    char *items = calloc(*count + 1, item_size), *item = items;
    if (!items)
        return NULL;
    for (size_t i = 0; i < json_array_size(all); i++, item += item_size)
        read(NULL, json_array_get(all, i), item);
    for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
        read(json_object_iter_key(at), json_object_iter_value(at), item);
        item += item_size;
    }
    return items;
}

static bool read_lists(struct attach_options *to, const json_t *params)
{
    to->elf = read_items(params, "elf", read_elf, sizeof *to->elf, &to->elf_count);
    to->debug_dirs =
        read_items(params, "debugDirs", read_text, sizeof *to->debug_dirs, &to->debug_dir_count);
    to->source_map = read_items(params, "sourceMap", read_mapping, sizeof *to->source_map,
                                &to->source_map_count);
    to->ram = read_items(params, "ram", read_range, sizeof *to->ram, &to->ram_count);
    to->registers =
        read_items(params, "registers", read_register, sizeof *to->registers, &to->register_count);
    to->monitor = read_items(params, "monitor", read_text, sizeof *to->monitor, &to->monitor_count);
    return to->elf && to->debug_dirs && to->source_map && to->ram && to->registers && to->monitor;
}

static bool check_ram(const struct attach_options *options, struct error *error)
{
    for (size_t i = 0; i < options->ram_count; i++) {
        if (options->ram[i].end <= options->ram[i].start)
            return error_set(error, ERROR_INVALID_PARAMS,
                             "parameter 'ram[%zu].end' must be above its 'start'", i);
    }
    return true;
}

bool attach_options_read(struct attach_options *options, const json_t *params, struct error *error)
{
    *options = (struct attach_options){
        .endpoint = param_text(params, "endpoint"),
        .sysroot = param_text(params, "sysroot"),
        .arch = param_text(params, "arch"),
        .baud = (unsigned)param_integer(params, "baud"),
        .allow_writes = param_flag(params, "allowWrites"),
        .share = param_text(params, "share"),
        .patience = attach_patience,
    };
    if (read_lists(options, params) ? check_ram(options, error) : error_no_memory(error))
        return true;
    attach_options_free(options);
    return false;
}

void attach_options_free(struct attach_options *options)
{
    free((void *)options->elf);
    free((void *)options->debug_dirs);
    free((void *)options->source_map);
    free((void *)options->ram);
    free((void *)options->registers);
    free((void *)options->monitor);
}

const char *process_param(const json_t *params, char room[PROCESS_TEXT_SIZE])
{
    if (!json_is_number(param_value(params, "process")))
        return param_text(params, "process");
    snprintf(room, PROCESS_TEXT_SIZE, "%" PRIu64, param_address(params, "process"));
    return room;
}

/* False when out of memory. */
static bool read_value_params(struct backtrace_options *options, const json_t *params)
{
    options->arguments = param_flag(params, "arguments");
    options->locals = param_flag(params, "locals");
    return json_array_size(param_value(params, "print")) == 0 ||
           (options->print = read_items(params, "print", read_text, sizeof *options->print,
                                        &options->print_count));
}

bool backtrace_request_read(struct backtrace_request *request, const json_t *params)
{
    struct backtrace_options *options = &request->options;
    request->thread = param_integer(params, "thread");
    *options = (struct backtrace_options){
        .thread = param_value(params, "thread") ? &request->thread : NULL,
        .start = (size_t)param_integer(params, "start"),
        .max_frames = (size_t)param_integer(params, "maxFrames"),
        .follows_overflow = param_flag(params, "followOverflow"),
        .registers = param_flag(params, "registers"),
        .tasks = param_flag(params, "tasks") ? TASKS_ALL : TASKS_RUNNING,
        .process = process_param(params, request->process),
        .snapshot = param_flag(params, "snapshot"),
    };
    if (!read_value_params(options, params))
        return false;
    if (json_object_size(param_value(params, "from")) == 0)
        return true;
    options->from =
        read_items(params, "from", read_register, sizeof *options->from, &options->from_count);
    if (!options->from)
        backtrace_request_free(request);
    return options->from != NULL;
}

void backtrace_request_free(struct backtrace_request *request)
{
    free((void *)request->options.from);
    free((void *)request->options.print);
}

/* Its bytes are NULL when out of memory. */
static void read_memory(const char *key, const json_t *value, void *item)
{
    (void)key;
    const char *hex = param_text(value, "data");
    size_t size = strlen(hex) / 2;
    uint8_t *bytes = malloc(size + 1);
    for (size_t i = 0; bytes && i < size; i++)
        bytes[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    *(struct span *)item = (struct span){bytes, size, param_address(value, "address")};
}

static bool check_unwind_params(const json_t *params, struct error *error)
{
    const json_t *memory = param_value(params, "memory");
    for (size_t i = 0; i < json_array_size(memory); i++) {
        const char *hex = param_text(json_array_get(memory, i), "data");
        size_t length = strspn(hex, "0123456789abcdefABCDEF");
        if (hex[length] || length % 2)
            return error_set(error, ERROR_INVALID_PARAMS,
                             "parameter 'memory[%zu].data' must be pairs of hex digits", i);
    }
    return json_array_size(param_value(params, "elf")) > 0 ||
           error_set(error, ERROR_INVALID_PARAMS, "parameter 'elf' must name the program's file");
}

bool unwind_request_read(struct unwind_request *request, const json_t *params, struct error *error)
{
    *request = (struct unwind_request){
        .walk = {.start = (size_t)param_integer(params, "start"),
                 .max_frames = (size_t)param_integer(params, "maxFrames")},
        .states_kind = param_value(params, "machine") != NULL,
        .is_machine = param_flag(params, "machine"),
    };
    struct client_state *state = &request->state;
    if (!check_unwind_params(params, error) ||
        !attach_options_read(&request->attach, params, error))
        return false;
    state->registers = request->attach.registers;
    state->register_count = request->attach.register_count;
    request->attach.register_count = 0;
    state->auxv =
        read_items(params, "auxv", read_register, sizeof *state->auxv, &state->auxv_count);
    state->memory =
        read_items(params, "memory", read_memory, sizeof *state->memory, &state->memory_count);
    bool complete = state->auxv && state->memory && read_value_params(&request->walk, params);
    for (size_t i = 0; complete && i < state->memory_count; i++)
        complete = state->memory[i].bytes != NULL;
    if (!complete)
        unwind_request_free(request);
    return complete || error_no_memory(error);
}

void unwind_request_free(struct unwind_request *request)
{
    for (size_t i = 0; request->state.memory && i < request->state.memory_count; i++)
        free((void *)request->state.memory[i].bytes);
    free((void *)request->state.memory);
    free((void *)request->state.auxv);
    free((void *)request->walk.print);
    attach_options_free(&request->attach);
}
