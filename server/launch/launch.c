#include "server/launch/internal.h"
#include "server/loop/pool.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const double start_seconds = 30;

struct planning {
    const struct launch_options *options;
    struct plan *plan;
    struct error *error;
    bool made;
};

static void plan_on_worker(void *argument)
{
    struct planning *job = argument;
    job->made =
        plan_make(job->options->arguments[0], job->options->attach.sysroot, job->plan, job->error);
}

/* The list is the caller's, but not its words. */
static const char **build_command(const struct plan *plan, const struct stub_socket *stub,
                                  const char *const *arguments)
{
    const char *chosen = getenv("QEMU_ARGV0"), *name = chosen ? chosen : arguments[0];
    const char *const options[] = {
        "-L", *plan->sysroot ? plan->sysroot : "/", "-0", name, "--", plan->program,
    };
    size_t count = 1;
    while (arguments[count])
        count++;
    const char **command = calloc(3 + COUNT_OF(options) + count, sizeof *command), **next = command;
    if (!command)
        return NULL;
    *next++ = plan->emulator;
    if (stub) {
        *next++ = "-g";
        *next++ = stub->path;
    }
    memcpy(next, options, sizeof options);
    memcpy(next + COUNT_OF(options), arguments + 1, count * sizeof *command);
    return command;
}

bool launch_check_started(const struct launch *launch, struct error *error)
{
    return !launch->failure || error_set(error, ERROR_INTERNAL, "cannot start %s: %s",
                                         launch->plan.emulator, strerror(launch->failure));
}

bool launch_start_keeper(struct launch *launch, const char *const *arguments, struct keeper_job job,
                         struct error *error)
{
    const char **command = build_command(&launch->plan, job.stub, arguments);
    if (!command)
        return error_no_memory(error);
    job.command = command;
    pid_t keeper = keeper_start(&job, &launch->channel);
    if (keeper > 0)
        launch->keeper = keeper;
    else
        launch->failure = errno;
    free(command);
    return launch_check_started(launch, error);
}

/* If the keeper was killed, the emulator went with it. */
bool launch_take_news(struct launch *launch, struct keeper_news *news)
{
    ssize_t size = recv(launch->channel, news, sizeof *news, 0);
    if (size < 0 && io_must_wait())
        return false;
    if (size != sizeof *news) {
        *news = (struct keeper_news){.kind = KEEPER_ENDED, .value = SIGKILL};
        launch->keeper_is_lost = true;
    }
    launch->keeper_lingers |= news->kind == KEEPER_LINGERS;
    if (news->kind == KEEPER_LISTENING) {
        launch->emulator = news->value;
        launch->stub = news->stub;
    } else if (!launch->ended && (news->kind == KEEPER_FAILED || news->kind == KEEPER_ENDED)) {
        launch->ended = true;
        *(news->kind == KEEPER_FAILED ? &launch->failure : &launch->status) = news->value;
    }
    return true;
}

void launch_order(const struct launch *launch, struct keeper_order order)
{
    keeper_send(launch->channel, &order, sizeof order);
}

void launch_relay(const struct launch *launch, int signal, pid_t sender)
{
    if (sender != launch->keeper)
        launch_order(launch, (struct keeper_order){KEEPER_RELAY, signal, sender});
}

static enum wake await_news(struct launch *launch, double deadline)
{
    enum wake wake = task_wait_readable(launch->channel, fmax(deadline - task_now(), 0));
    if (wake == WAKE_READY)
        launch_take_news(launch, &(struct keeper_news){0});
    return wake;
}

static bool await_stub(struct launch *launch, struct error *error)
{
    const struct plan *plan = &launch->plan;
    double deadline = task_now() + start_seconds;
    while (!launch->emulator && !launch->ended) {
        enum wake wake = await_news(launch, deadline);
        if (wake == WAKE_CANCELLED)
            return error_cancelled(error);
        if (wake == WAKE_TIMEOUT)
            return error_set(error, ERROR_TIMEOUT, "%s did not open its stub within %g s",
                             plan->emulator, start_seconds);
    }
    if (!launch_check_started(launch, error))
        return false;
    return !launch->ended ||
           error_set(error, ERROR_BAD_FILE,
                     "%s ended before it had loaded %s; check that it is a Linux program",
                     plan->emulator, plan->program);
}

bool launch_start_stub(struct launch *launch, const char *const *arguments, struct keeper_job job,
                       struct attach_options attach, struct error *error)
{
    job.stub = &launch->stub;
    if (!stub_socket_choose(&launch->stub, error) ||
        !launch_start_keeper(launch, arguments, job, error) || !await_stub(launch, error))
        return false;
    attach.endpoint = launch->stub.path;
    attach.emulator = launch->emulator;
    attach.allow_writes = true;
    attach.patience = start_seconds / 10; /* the socket appears just before it listens */
    if (!(launch->target = target_attach(&attach, error)))
        return false;
    stub_socket_remove(&launch->stub); /* now, in case the keeper is killed along with us */
    return true;
}

struct launch *launch_start(const struct launch_options *options, struct error *error)
{
    struct launch *launch = calloc(1, sizeof *launch);
    if (!launch) {
        error_no_memory(error);
        return NULL;
    }
    struct planning planning = {options, &launch->plan, error, false};
    pool_run(plan_on_worker, &planning);
    struct attach_options attach = options->attach;
    attach.elf = &(struct elf_operand){.path = launch->plan.program};
    attach.elf_count = 1;
    attach.sysroot = *launch->plan.sysroot ? launch->plan.sysroot : NULL;
    if (planning.made &&
        launch_start_stub(launch, options->arguments,
                          (struct keeper_job){.streams = options->streams}, attach, error))
        return launch;
    launch_end(launch);
    return NULL;
}

pid_t launch_emulator(const struct launch *launch)
{
    return launch->emulator;
}

struct target *launch_target(const struct launch *launch)
{
    return launch->target;
}

enum wake launch_wait(struct launch *launch, double seconds)
{
    double deadline = task_now() + seconds;
    enum wake wake = WAKE_READY;
    while (!launch->ended && wake == WAKE_READY)
        wake = await_news(launch, deadline);
    return wake;
}

static void drop_target(struct launch *launch)
{
    struct error ignored; /* the program has ended, so there is nothing to put back */
    if (!launch->ended)
        kill(launch->emulator, SIGKILL);
    launch_wait(launch, FOREVER);
    target_detach(launch->target, LEAVE_HALTED, NULL, &ignored);
    target_release(launch->target);
}

static void dismiss_keeper(struct launch *launch)
{
    shutdown(launch->channel, SHUT_WR);
    while (!launch->keeper_is_lost) {
        task_wait_readable(launch->channel, FOREVER);
        launch_take_news(launch, &(struct keeper_news){0});
    }
    close(launch->channel);
    if (!launch->keeper_lingers)
        waitpid(launch->keeper, NULL, 0); /* unless libev was first */
}

int launch_end(struct launch *launch)
{
    task_shield();
    if (launch->twin)
        launch_end(launch->twin);
    if (launch->target)
        drop_target(launch);
    if (launch->keeper)
        dismiss_keeper(launch);
    task_unshield();
    if (launch->program_file > STDERR_FILENO)
        close(launch->program_file);
    if (launch->glimpse)
        munmap(launch->glimpse, sizeof *launch->glimpse);
    int status = launch->status;
    free(launch);
    return status;
}
