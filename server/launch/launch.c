#include "server/launch/launch.h"

#include "server/launch/keeper.h"
#include "server/launch/plan.h"
#include "server/loop/pool.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const double start_seconds = 30;

struct launch {
    struct plan plan;
    struct stub_socket stub;
    pid_t keeper, emulator; /* 0 until known */
    int channel;            /* to the keeper */
    bool ended;
    int status;  /* once ended */
    int failure; /* the errno, if the emulator could not be started */
    struct target *target;
};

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
static const char **build_command(const struct launch *launch, const char *const *arguments)
{
    const struct plan *plan = &launch->plan;
    const char *const head[] = {
        plan->emulator, "-g", launch->stub.path, "-L", *plan->sysroot ? plan->sysroot : "/", "-0",
        arguments[0],   "--", plan->program,
    };
    size_t head_count = sizeof head / sizeof *head, count = 1;
    while (arguments[count])
        count++;
    const char **command = calloc(head_count + count, sizeof *command);
    if (command) {
        memcpy(command, head, sizeof head);
        memcpy(command + head_count, arguments + 1, count * sizeof *command);
    }
    return command;
}

static bool cannot_start(const struct launch *launch, int cause, struct error *error)
{
    return error_set(error, ERROR_INTERNAL, "cannot start %s: %s", launch->plan.emulator,
                     strerror(cause));
}

static bool start_keeper(struct launch *launch, const struct launch_options *options,
                         struct error *error)
{
    const char **command = build_command(launch, options->arguments);
    if (!command)
        return error_no_memory(error);
    struct keeper_job job = {command, options->streams, &launch->stub};
    pid_t keeper = keeper_start(&job, &launch->channel);
    if (keeper > 0)
        launch->keeper = keeper;
    else
        cannot_start(launch, errno, error);
    free(command);
    return keeper > 0;
}

/* False once the keeper has gone. If it was killed, the emulator went with it. */
static bool take_news(struct launch *launch)
{
    struct keeper_news news;
    ssize_t size = recv(launch->channel, &news, sizeof news, 0);
    if (size < 0 && io_must_wait())
        return true;
    if (size != sizeof news)
        news = (struct keeper_news){.kind = KEEPER_ENDED, .value = SIGKILL};
    if (news.kind == KEEPER_LISTENING) {
        launch->emulator = news.value;
        launch->stub = news.stub;
    } else if (!launch->ended) {
        launch->ended = true;
        *(news.kind == KEEPER_FAILED ? &launch->failure : &launch->status) = news.value;
    }
    return size == sizeof news;
}

static enum wake await_news(struct launch *launch, double deadline)
{
    enum wake wake = task_wait_readable(launch->channel, fmax(deadline - task_now(), 0));
    if (wake == WAKE_READY)
        take_news(launch);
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
    if (launch->failure)
        return cannot_start(launch, launch->failure, error);
    return !launch->ended ||
           error_set(error, ERROR_BAD_FILE,
                     "%s ended before it had loaded %s; check that it is a Linux program",
                     plan->emulator, plan->program);
}

static bool attach(struct launch *launch, struct attach_options options, struct error *error)
{
    struct elf_operand program = {.path = launch->plan.program};
    options.endpoint = launch->stub.path;
    options.elf = &program;
    options.elf_count = 1;
    options.sysroot = *launch->plan.sysroot ? launch->plan.sysroot : NULL;
    options.emulator = launch->emulator;
    options.allow_writes = true;
    options.patience = start_seconds / 10; /* the socket appears just before it listens */
    launch->target = target_attach(&options, error);
    return launch->target != NULL;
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
    if (planning.made && stub_socket_choose(&launch->stub, error) &&
        start_keeper(launch, options, error) && await_stub(launch, error) &&
        attach(launch, options->attach, error)) {
        stub_socket_remove(&launch->stub); /* now, in case the keeper is killed along with us */
        return launch;
    }
    launch_end(launch);
    return NULL;
}

struct target *launch_target(const struct launch *launch)
{
    return launch->target;
}

pid_t launch_process(const struct launch *launch)
{
    return launch->emulator;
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
    do
        task_wait_readable(launch->channel, FOREVER);
    while (take_news(launch));
    close(launch->channel);
    waitpid(launch->keeper, NULL, 0); /* unless libev was first */
}

int launch_end(struct launch *launch)
{
    task_shield();
    if (launch->target)
        drop_target(launch);
    if (launch->keeper)
        dismiss_keeper(launch);
    task_unshield();
    int status = launch->status;
    free(launch);
    return status;
}
