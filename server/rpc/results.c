#include "server/rpc/results.h"

#define STATES "running stopped exited disconnected"
#define OPTIONAL .optional = true

static const struct field text = {.type = FIELD_TEXT};
static const struct field integer = {.type = FIELD_INTEGER};
static const struct field address = {.type = FIELD_ADDRESS};

static const struct field warning_fields[] = {
    {"kind", FIELD_TEXT, .summary = "a stable name"},
    {"message", FIELD_TEXT, .summary = "the cause and the remedy"},
    {0},
};
static const struct field warning = {.type = FIELD_RECORD, .parts = warning_fields};

const struct field empty_result[] = {{0}};

const struct field hello_result[] = {
    {"name", FIELD_TEXT, "the server's name", .choices = "farstack"},
    {"version", FIELD_TEXT, .summary = "the server's version"},
    {"architectures", FIELD_LIST, "its processors, as QEMU names them", .parts = &text},
    {0},
};

const struct field target_result[] = {
    {"target", FIELD_INTEGER, .summary = "the target's id"},
    {"endpoint", FIELD_TEXT, .summary = "as it was given to attach"},
    {"path", FIELD_TEXT, "where a relative endpoint, or one through a link, led", OPTIONAL},
    {"arch", FIELD_TEXT, .summary = "the processor"},
    {"state", FIELD_TEXT, "the target's state", .choices = STATES},
    {"cannotInterrupt", FIELD_BOOLEAN, "a breakpoint cannot be removed while it runs", OPTIONAL},
    {"foundHalted", FIELD_BOOLEAN, "it was halted before the attach, and has not run since",
     OPTIONAL},
    {0},
};
static const struct field target = {.type = FIELD_RECORD, .parts = target_result};

const struct field detach_result[] = {
    {"warnings", FIELD_LIST, "what the stub does otherwise than asked", OPTIONAL,
     .parts = &warning},
    {0},
};

const struct field targets_result[] = {
    {"targets", FIELD_LIST, "oldest first", .parts = &target},
    {0},
};

static const struct field task_stack_fields[] = {
    {"size", FIELD_INTEGER, "in bytes", OPTIONAL},
    {"unused", FIELD_INTEGER, "bytes that the task has never touched", OPTIONAL},
    {"estimated", FIELD_BOOLEAN, "the link is too slow to count them; there may be fewer",
     OPTIONAL},
    {"overflowed", FIELD_BOOLEAN, "the task has gone past its end", OPTIONAL},
    {0},
};

static const struct field wait_fields[] = {
    {"kind", FIELD_TEXT, .summary = "such as mutex, semaphore or queue"},
    {"address", FIELD_ADDRESS, "of the object", OPTIONAL},
    {"name", FIELD_TEXT, "the object's name", OPTIONAL},
    {"holder", FIELD_INTEGER, "the id of the thread that holds it", OPTIONAL},
    {"timesOut", FIELD_BOOLEAN, "the wait is known to have a time-out", OPTIONAL},
    {0},
};

static const struct field task_fields[] = {
    {"name", FIELD_TEXT, "the task's name", OPTIONAL},
    {"state", FIELD_TEXT, "such as running, ready, blocked or suspended", OPTIONAL},
    {"id", FIELD_INTEGER, "the kernel's own number for it", OPTIONAL},
    {"process", FIELD_INTEGER, "the kernel's number for its process", OPTIONAL},
    {"priority", FIELD_INTEGER, "as the kernel counts", OPTIONAL},
    {"cpu", FIELD_INTEGER, "the stub's thread that runs it", OPTIONAL},
    {"idle", FIELD_BOOLEAN, "it is the kernel's own, and waits for work", OPTIONAL},
    {"stack", FIELD_RECORD, "its stack", OPTIONAL, .parts = task_stack_fields},
    {"waitsOn", FIELD_RECORD, "what it waits on", OPTIONAL, .parts = wait_fields},
    {0},
};

static const struct field log_line = {.type = FIELD_TEXT};
static const struct field circle = {.type = FIELD_LIST, .parts = &integer};

#define TASK                                                                                \
    {                                                                                       \
        "task", FIELD_RECORD, "the task that it is or runs", OPTIONAL, .parts = task_fields \
    }
#define DEADLOCKS                                                                           \
    {                                                                                       \
        "deadlocks", FIELD_LIST, "circles of threads, each waiting for the next", OPTIONAL, \
            .parts = &circle                                                                \
    }

static const struct field thread_fields[] = {
    {"id", FIELD_INTEGER, .summary = "the stub's id for it, or ours for a task"},
    {"name", FIELD_TEXT, "its name", OPTIONAL},
    TASK,
    {0},
};
static const struct field thread = {.type = FIELD_RECORD, .parts = thread_fields};

const struct field threads_result[] = {
    {"threads", FIELD_LIST, "in the stub's order", .parts = &thread},
    DEADLOCKS,
    {"warnings", FIELD_LIST, "what may be wrong with the tasks", OPTIONAL, .parts = &warning},
    {0},
};

static const struct field module_fields[] = {
    {"name", FIELD_TEXT, .summary = "as frames name it"},
    {"path", FIELD_TEXT, "its file", OPTIONAL},
    {"start", FIELD_ADDRESS, "its first address in the target", OPTIONAL},
    {"end", FIELD_ADDRESS, "the address after its last", OPTIONAL},
    {"bias", FIELD_ADDRESS, "what is added to the file's addresses", OPTIONAL},
    {"buildId", FIELD_BYTES, "its GNU build id", OPTIONAL},
    {"matches", FIELD_BOOLEAN, "whether the file is what the target runs", OPTIONAL},
    {0},
};
static const struct field module = {.type = FIELD_RECORD, .parts = module_fields};

const struct field modules_result[] = {
    {"modules", FIELD_LIST, "the program and its libraries", .parts = &module},
    {0},
};

static const struct field cause_fields[] = {
    {"name", FIELD_TEXT, "of the signal or the exception", OPTIONAL},
    {"address", FIELD_ADDRESS, "that faulted", OPTIONAL},
    {"message", FIELD_TEXT, "what went wrong", OPTIONAL},
    {0},
};

const struct field value_result[] = {
    {"name", FIELD_TEXT, .summary = "of the variable, or the expression"},
    {"type", FIELD_TEXT, "as the source spells it", OPTIONAL},
    {"value", FIELD_TEXT, "with integers in decimal and pointers in hex", OPTIONAL},
    {"unavailable", FIELD_TEXT, "in place of a value, why there is none", OPTIONAL},
    {"guess", FIELD_BOOLEAN, "its frame or its file could not be confirmed", OPTIONAL},
    {0},
};
static const struct field value = {.type = FIELD_RECORD, .parts = value_result};

#define VALUES                                                                          \
    {                                                                                   \
        "values", FIELD_LIST, "those that 'print' asked for", OPTIONAL, .parts = &value \
    }

static const struct field frame_fields[] = {
    {"pc", FIELD_ADDRESS, .summary = "the return address, or the current one in frame 0"},
    {"sp", FIELD_ADDRESS, "the stack pointer", OPTIONAL},
    {"kind", FIELD_TEXT, "what it stands for", .choices = "call inline tailcall signal exception"},
    {"method", FIELD_TEXT, "how it was found",
     .choices = "registers cfi sframe exidx pdr orc signal exception analysis chain link scan"},
    {"guess", FIELD_BOOLEAN, "it, or one that it rests on, could not be confirmed", OPTIONAL},
    {"module", FIELD_TEXT, "the module's name", OPTIONAL},
    {"fileAddress", FIELD_ADDRESS, "pc less the module's bias", OPTIONAL},
    {"function", FIELD_TEXT, "the name in the source", OPTIONAL},
    {"aliases", FIELD_LIST, "the other functions that this code may be", OPTIONAL, .parts = &text},
    {"symbol", FIELD_TEXT, "the symbol table's own name", OPTIONAL},
    {"offset", FIELD_INTEGER, "of pc from the symbol", OPTIONAL},
    {"file", FIELD_TEXT, "the source file", OPTIONAL},
    {"line", FIELD_INTEGER, "counted from 1", OPTIONAL},
    {"column", FIELD_INTEGER, "counted from 1", OPTIONAL},
    {"cause", FIELD_RECORD, "of a signal or exception frame", OPTIONAL, .parts = cause_fields},
    {"arguments", FIELD_LIST, "if asked for, and debug information has them", OPTIONAL,
     .parts = &value},
    {"locals", FIELD_LIST, "likewise, from the outermost block inwards", OPTIONAL, .parts = &value},
    {"registers", FIELD_MAP, "those that could be recovered", OPTIONAL, .parts = &address},
    {0},
};
static const struct field frame = {.type = FIELD_RECORD, .parts = frame_fields};

static const struct field end_fields[] = {
    {"reason", FIELD_TEXT, "only a true end is outermost",
     .choices = "outermost limit unreadable noUnwindInfo missingRegister loop corrupt"},
    {"message", FIELD_TEXT, .summary = "the same, for people"},
    {0},
};

static const struct field omission_fields[] = {
    {"at", FIELD_INTEGER, .summary = "the index of the frame that comes after them"},
    {"count", FIELD_INTEGER, .summary = "how many there are"},
    {"period", FIELD_INTEGER, "they only repeat so many frames before them", OPTIONAL},
    {0},
};

static const struct field stack_fields[] = {
    {"id", FIELD_INTEGER, .summary = "the thread's id"},
    {"name", FIELD_TEXT, "the thread's name", OPTIONAL},
    TASK,
    {"unstable", FIELD_BOOLEAN, "the stub did not really stop it", OPTIONAL},
    {"cause", FIELD_RECORD, "of the signal that stopped it", OPTIONAL, .parts = cause_fields},
    {"frames", FIELD_LIST, "innermost first", .parts = &frame},
    {"omitted", FIELD_RECORD, "frames that followOverflow has left out", OPTIONAL,
     .parts = omission_fields},
    {"end", FIELD_RECORD, "why no more frames follow", .parts = end_fields},
    {0},
};
static const struct field stack = {.type = FIELD_RECORD, .parts = stack_fields};

#define STOP_COUNT                                                                 \
    {                                                                              \
        "stop", FIELD_INTEGER, .summary = "counts the stops, to tell stale frames" \
    }
#define REASON                                                                      \
    {                                                                               \
        "reason", FIELD_TEXT, "of a stop or an exit", OPTIONAL,                     \
            .choices = "attach signal breakpoint step interrupt timeout exit fault" \
    }
#define PLACE                                                              \
    {                                                                      \
        "place", FIELD_TEXT, "the one of until that was reached", OPTIONAL \
    }
#define SIGNAL                                                                          \
    {                                                                                   \
        "signal", FIELD_TEXT, "of the stop or the death, unless we caused it", OPTIONAL \
    }
#define EXIT_CODE                                            \
    {                                                        \
        "exitCode", FIELD_INTEGER, "after an exit", OPTIONAL \
    }

const struct field backtrace_result[] = {
    {"arch", FIELD_TEXT, .summary = "the processor"},
    STOP_COUNT,
    REASON,
    PLACE,
    SIGNAL,
    EXIT_CODE,
    {"warnings", FIELD_LIST, "what may make the stacks worse", .parts = &warning},
    {"threads", FIELD_LIST, "the one that caused the stop first", .parts = &stack},
    {"log", FIELD_LIST, "a kernel's last lines, after a panic or an oops", OPTIONAL,
     .parts = &log_line},
    DEADLOCKS,
    VALUES,
    {"snapshot", FIELD_TEXT, "a file's bytes in base64, if it was asked for", OPTIONAL},
    {0},
};

static const struct field need_fields[] = {
    {"address", FIELD_ADDRESS, .summary = "of the first byte"},
    {"length", FIELD_INTEGER, .summary = "at most a page"},
    {0},
};
static const struct field need = {.type = FIELD_RECORD, .parts = need_fields};

const struct field unwind_result[] = {
    {"arch", FIELD_TEXT, .summary = "the processor"},
    STOP_COUNT,
    {"warnings", FIELD_LIST, "what may make the stack worse", .parts = &warning},
    {"threads", FIELD_LIST, "one thread, with the frames so far", .parts = &stack},
    VALUES,
    {"needs", FIELD_LIST, "what to add to 'memory' before asking again; absent at the end",
     OPTIONAL, .parts = &need},
    {0},
};

static const struct field sampled_frame_fields[] = {
    {"name", FIELD_TEXT, .summary = "the function, or else what is known of the place"},
    {"kind", FIELD_TEXT, "as in a backtrace; cut stands for outer frames that are missing",
     .choices = "call inline tailcall signal exception cut task"},
    {"module", FIELD_TEXT, "the module's name", OPTIONAL},
    {"file", FIELD_TEXT, "the source file", OPTIONAL},
    {"guess", FIELD_BOOLEAN, "it, or one that it rests on, could not be confirmed", OPTIONAL},
    {0},
};
static const struct field sampled_frame = {.type = FIELD_RECORD, .parts = sampled_frame_fields};

static const struct field sampled_stack_fields[] = {
    {"frames", FIELD_LIST, "indexes into the frames, outermost first", .parts = &integer},
    {"count", FIELD_INTEGER, .summary = "how often it was seen, evened out if the rate changed"},
    {0},
};
static const struct field sampled_stack = {.type = FIELD_RECORD, .parts = sampled_stack_fields};

const struct field profile_result[] = {
    {"samples", FIELD_INTEGER, .summary = "each has a stack for one thread or more"},
    {"durationMs", FIELD_NUMBER, .summary = "less than was asked for if the target stopped"},
    {"haltedMs", FIELD_NUMBER,
     .summary = "how long the samples halted the target, from each interrupt to its resume"},
    {"samplingMs", FIELD_NUMBER, .summary = "how long they took, waiting for the halts included"},
    {"periodMs", FIELD_NUMBER, .summary = "the time that a count stands for; weigh results by it"},
    {"warnings", FIELD_LIST, "what may make the stacks worse", .parts = &warning},
    {"frames", FIELD_LIST, "each distinct frame", .parts = &sampled_frame},
    {"stacks", FIELD_LIST, "each distinct stack", .parts = &sampled_stack},
    {"state", FIELD_TEXT, "the target's state at the end", .choices = STATES},
    PLACE,
    SIGNAL,
    EXIT_CODE,
    {0},
};

const struct field stop_result[] = {
    {"target", FIELD_INTEGER, .summary = "the target's id"},
    {"state", FIELD_TEXT, "the target's state", .choices = STATES},
    STOP_COUNT,
    REASON,
    {"thread", FIELD_INTEGER, "the thread that stopped", OPTIONAL},
    PLACE,
    SIGNAL,
    EXIT_CODE,
    {0},
};

const struct field memory_result[] = {
    {"data", FIELD_BYTES, .summary = "all that was asked for"},
    {0},
};

const struct field stats_result[] = {
    {"packets", FIELD_INTEGER, .summary = "sent to the stub"},
    {"roundTrips", FIELD_INTEGER, .summary = "waits for the stub"},
    {"bytes", FIELD_INTEGER, .summary = "on the link"},
    {"cacheHits", FIELD_INTEGER, .summary = "reads that needed no packet"},
    {"cacheMisses", FIELD_INTEGER, .summary = "reads that needed one"},
    {"haltedMs", FIELD_NUMBER, .summary = "how long the target has been halted in all"},
    {0},
};

static const struct field object = {.type = FIELD_RECORD};

const struct field discover_result[] = {
    {"openrpc", FIELD_TEXT, .summary = "the version of the OpenRPC specification"},
    {"info", FIELD_RECORD, .summary = "the server's name and version"},
    {"methods", FIELD_LIST, "what clients may call", .parts = &object},
    {"x-notifications", FIELD_LIST, "what the server sends, in the same form", .parts = &object},
    {"components", FIELD_RECORD, .summary = "the schema of errors"},
    {0},
};
