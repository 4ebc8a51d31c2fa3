#include "arch/registry.h"
#include "server/base/json_reader.h"
#include "server/cli/commands.h"
#include "server/cli/report.h"
#include "server/cli/signals.h"
#include "server/launch/inheritance.h"
#include "server/loop/pool.h"
#include "server/loop/task.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct command {
    const char *name;
    unsigned bit;
    int (*run)(const struct options *options);
    int failure;                /* the status when farstack itself fails */
    const char *needed_operand; /* NULL if it can do without, or checks for itself */
    const char *operands, *summary, *details;
};

#define ENDPOINT_HELP                                                                   \
    "ENDPOINT is HOST:PORT, :PORT, [::1]:PORT, tcp:HOST:PORT, unix:PATH, or the path\n" \
    "of a socket or a serial device. The first ELF is the main program; none is\n"      \
    "needed where the stub can name it. BIAS is what was added to the file's\n"         \
    "addresses when it was loaded.\n"

static const struct command commands[] = {
    {"bt", FOR_BT, command_bt, STATUS_FAILED, NULL, "ENDPOINT [ELF[@BIAS]...]",
     "Print every thread's stack, and leave the target as it was",
     ENDPOINT_HELP "A core file or a snapshot may stand in for ENDPOINT. With --socket, ENDPOINT\n"
                   "may be left out.\n\n"
                   "Example: farstack bt :1234 ./demo --continue\n"},
    {"watch", FOR_WATCH, command_watch, STATUS_FAILED, "ENDPOINT", "ENDPOINT [ELF[@BIAS]...]",
     "Stay attached, log the stacks at each fault, and let the target go on",
     ENDPOINT_HELP "It outlasts resets, and waits for a stub that has gone to return.\n\n"
                   "Example: farstack watch :3333 firmware.elf --save faults -o night.log\n"},
    {"run", FOR_RUN, command_run, STATUS_RUN_FAILED, "PROGRAM", "-- PROGRAM [ARG...]",
     "Run a program under qemu-user; print its stacks if it crashes or times out",
     "Stacks go to standard error. It ends as the program did, with the same status\n"
     "or by the same signal; with 124 after --timeout, and 125 if farstack failed.\n"
     "FARSTACK_TIMEOUT is a time-out too, but one that ends it by SIGALRM.\n\n"
     "Example: farstack run --timeout 60 -- ./demo input.txt\n"},
    {"profile", FOR_PROFILE, command_profile, STATUS_FAILED, NULL, "ENDPOINT [ELF[@BIAS]...]",
     "Sample stacks, for a table of the hottest functions or a flame graph",
     ENDPOINT_HELP "With --socket, ENDPOINT may be left out. Ctrl-C keeps the samples so far.\n"
                   "For a program under qemu-user, use 'farstack run --profile FILE'.\n\n"
                   "Example: farstack profile :1234 firmware.elf --duration 10 -o flame.svg\n"},
    {"serve", FOR_SERVE, command_serve, STATUS_FAILED, NULL, "[ENDPOINT [ELF[@BIAS]...]]",
     "Serve JSON-RPC until interrupted",
     ENDPOINT_HELP "The default socket is a private one in the user's runtime directory.\n\n"
                   "Example: farstack serve :1234 firmware.elf\n"},
    {"call", FOR_CALL, command_call, STATUS_FAILED, "METHOD", "METHOD [JSON]",
     "Call a running server, and print the result",
     "JSON is an object that holds the method's parameters, or - to read one from\n"
     "standard input. The default socket is that of 'farstack serve'.\n\n"
     "Example: farstack call backtrace '{\"maxFrames\": 20}'\n"},
    {"dap", FOR_DAP, command_dap, STATUS_FAILED, NULL, "",
     "Speak the Debug Adapter Protocol on standard input and output",
     "An editor starts this, and names the target in its attach or launch request.\n"
     "The options apply where that request does not give its own.\n"},
};

enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    }
    return NULL;
}

static int finish_printing(void)
{
    return fflush(stdout) == 0 ? STATUS_DONE : STATUS_FAILED;
}

static void print_overview(FILE *stream)
{
    fputs("Usage: farstack COMMAND [OPTIONS] [OPERANDS]\n"
          "Get backtraces from anything behind a GDB stub, with no GDB.\n\nCommands:\n",
          stream);
    for (const struct command *command = commands; command < commands + COMMAND_COUNT; command++)
        fprintf(stream, "  %s %s\n      %s\n", command->name, command->operands, command->summary);
    fputs("\n'farstack COMMAND --help' lists a command's options.\n"
          "'farstack --version' gives the version and the processors that it knows.\n",
          stream);
}

/* With no command, the overview. */
static int print_help(const struct command *command)
{
    if (command) {
        printf("Usage: farstack %s [OPTIONS] %s\n%s.\n\nOptions:\n", command->name,
               command->operands, command->summary);
        options_print_help(command->bit, stdout);
        printf("\n%s", command->details);
    } else {
        print_overview(stdout);
    }
    return finish_printing();
}

static int print_version(void)
{
    fputs("farstack " FARSTACK_VERSION "\nProcessors:", stdout);
    for (size_t i = 0; arch_at(i); i++)
        printf(" %s", arch_at(i)->name);
    putchar('\n');
    return finish_printing();
}

struct invocation {
    const struct command *command;
    struct options options;
    int status;
};

static void run_as_task(void *argument)
{
    struct invocation *invocation = argument;
    signals_watch();
    invocation->status = invocation->command->run(&invocation->options);
    signals_unwatch();
}

static int refuse_usage(const struct command *command, const struct error *error)
{
    report("%s; see 'farstack %s --help'", error->message, command->name);
    return error->kind == ERROR_INVALID_PARAMS ? STATUS_USAGE : command->failure;
}

static int invoke(struct invocation *invocation, int argc, char **argv)
{
    const struct command *command = invocation->command;
    struct error error;
    if (!options_parse(command->bit, argc, argv, &invocation->options, &error))
        return refuse_usage(command, &error);
    if (invocation->options.help)
        return print_help(command);
    if (command->needed_operand && invocation->options.operands.count == 0) {
        error_set(&error, ERROR_INVALID_PARAMS, "%s is missing", command->needed_operand);
        return refuse_usage(command, &error);
    }
    if (!task_run_all(run_as_task, invocation)) {
        report("cannot start the event loop; check the limits on memory and open files");
        return command->failure;
    }
    pool_stop();
    return invocation->status;
}

/* Otherwise a socket could take the place of a closed stream, and be sent our output. A program
 * that we start finds it closed. */
static bool fill_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) != fd)
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    if (!fill_standard_streams())
        return STATUS_FAILED;
    inheritance_note(argv);
    json_reader_init();
    if (argc < 2) {
        print_overview(stderr);
        return STATUS_USAGE;
    }
    const char *word = argv[1];
    if (word_list_has("help --help -h", word))
        return print_help(argc > 2 ? find_command(argv[2]) : NULL);
    if (word_list_has("--version -V", word))
        return print_version();
    struct invocation invocation = {.command = find_command(word)};
    if (!invocation.command) {
        report("unknown command '%s'; see 'farstack --help'", word);
        return STATUS_USAGE;
    }
    int status = invoke(&invocation, argc - 1, argv + 1);
    options_free(&invocation.options);
    if (status != STATUS_DONE)
        signals_raise_again();
    return status;
}
