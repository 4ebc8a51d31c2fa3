#include "server/launch/plain.h"

#include "server/held/held.h"
#include "server/held/tracee.h"
#include "server/launch/internal.h"
#include "server/launch/twin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool share_glimpse(struct launch *launch, struct error *error)
{
    void *shared = mmap(NULL, sizeof *launch->glimpse, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    launch->glimpse = shared == MAP_FAILED ? NULL : shared;
    return launch->glimpse || error_no_memory(error);
}

struct launch *plain_start(const struct launch_options *options, double timeout,
                           struct error *error)
{
    struct launch *launch = calloc(1, sizeof *launch);
    if (!launch) {
        error_no_memory(error);
        return NULL;
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* in case the keeper is killed */
    bool is_ready = !options->is_sampled || share_glimpse(launch, error);
    struct keeper_job job = {
        .streams = options->streams, .timeout = timeout, .glimpse = launch->glimpse};
    if (is_ready &&
        plan_make(options->arguments[0], options->attach.sysroot, &launch->plan, error) &&
        launch_start_keeper(launch, options->arguments, job, error)) {
        launch->program_file = open(launch->plan.program, O_RDONLY | O_CLOEXEC);
        return launch;
    }
    launch_end(launch);
    return NULL;
}

/* The keeper tells that the program goes on before it sends us SIGCONT. So if there is no news once
 * our signal is pending, that SIGCONT is yet to come. False if we did not stop. */
static bool stop_along(const struct launch *launch)
{
    int number = launch->stop_signal;
    struct sigaction before;
    sigset_t only, mask;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_BLOCK, &only, &mask);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &before);
    raise(number);
    bool has_news = poll(&(struct pollfd){.fd = launch->channel, .events = POLLIN}, 1, 0) > 0;
    if (has_news)
        signal(number, SIG_IGN);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    sigaction(number, &before, NULL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return !has_news;
}

/* We may have had children before we were started, which are not ours to kill. One that has just
 * ended counts, so that those it has left us are looked for. */
static bool has_keepers_filter(pid_t child)
{
    struct proc_status ours, theirs;
    proc_status(child, &theirs);
    return (proc_status(getpid(), &ours) && theirs.filters > ours.filters) ||
           (theirs.state == 'Z' && !proc_living_thread(child));
}

/* With nobody to answer their filter, the program's children could not even die of a crash. */
static void clear_up_after_keeper(const struct launch *launch)
{
    waitpid(launch->keeper, NULL, 0); /* its socket closes before its children become ours */
    keeper_kill_children(has_keepers_filter);
}

/* False unless it is an event. */
static bool take_in(struct launch *launch, const struct keeper_news *news,
                    struct plain_event *event)
{
    *event = (struct plain_event){PLAIN_OVER, news->hold, news->value};
    switch (news->kind) {
    case KEEPER_REFUSED:
        launch->refusal = news->value;
        return false;
    case KEEPER_STOPPED:
    case KEEPER_CONTINUED:
        launch->stop_signal = news->value;
        return false;
    case KEEPER_STARTED:
        launch->emulator = news->value;
        return false;
    case KEEPER_GLIMPSED:
        launch->awaits_glimpse = false;
        task_wake_all(&launch->glimpsed);
        return false;
    case KEEPER_HELD:
        event->kind = PLAIN_HELD;
        launch->has_held_program |= event->is_program;
        return true;
    case KEEPER_TIMED_OUT:
        event->kind = PLAIN_TIMED_OUT;
        launch->timed_out = launch->deserves_stacks = true;
        return true;
    default:
        launch->deserves_stacks |= news->deserves_stacks;
        if (launch->keeper_is_lost)
            clear_up_after_keeper(launch);
        return true;
    }
}

bool plain_await(struct launch *launch, struct plain_event *event, struct error *error)
{
    struct keeper_news news;
    task_shield();
    do {
        if (launch->stop_signal && stop_along(launch))
            launch->stop_signal = 0;
        task_wait_readable(launch->channel, FOREVER);
    } while (!launch_take_news(launch, &news) || !take_in(launch, &news, event));
    task_unshield();
    return launch_check_started(launch, error);
}

bool plain_missed_program(const struct launch *launch, struct error *reason)
{
    if (!launch->deserves_stacks || launch->has_held_program)
        return false;
    if (launch->timed_out && launch->refusal != ENOENT)
        error_set(reason, ERROR_UNSUPPORTED,
                  "the process had yet to start, had become one of this host's programs, or had "
                  "changed its user or cleared PR_SET_DUMPABLE");
    else if (launch->refusal == EBUSY)
        error_set(reason, ERROR_BUSY,
                  "an outer 'farstack run' or a container already watches this process, and an "
                  "outer run shows a crash itself");
    else if (launch->refusal == ENOENT)
        error_set(reason, ERROR_UNSUPPORTED, "/proc is missing, or is another namespace's");
    else if (launch->refusal)
        error_set(reason, ERROR_UNSUPPORTED,
                  "this host refuses a seccomp filter (%s), as containers may and Linux before 5.7 "
                  "does",
                  strerror(launch->refusal));
    else
        error_set(reason, ERROR_UNSUPPORTED,
                  "the process had become one of this host's programs, changed its user or cleared "
                  "PR_SET_DUMPABLE; or QEMU itself crashed");
    return true;
}

static void add_stats(struct stub_stats *sum, struct stub_stats more)
{
    sum->packets += more.packets;
    sum->round_trips += more.round_trips;
    sum->bytes += more.bytes;
}

struct stub_stats plain_stats(const struct launch *launch)
{
    return launch->stats;
}

/* Takes over `held`. The twin is the caller's, also on failure, unless it is NULL. */
static struct target *pair(const struct launch *launch, struct held *held, pid_t thread,
                           struct attach_options attach, struct launch **twin, struct error *error)
{
    if (!(*twin = twin_launch(thread, held_guest(held), attach.verbose, error))) {
        source_free(held_source(held));
        return NULL;
    }
    /* A child may have started an emulator of its own. */
    char sysroot[PATH_MAX];
    if (!proc_emulator_setting(thread, "L", "QEMU_LD_PREFIX", sysroot, sizeof sysroot))
        memcpy(sysroot, launch->plan.sysroot, sizeof sysroot);
    attach.sysroot = sysroot[strspn(sysroot, "/")] ? sysroot : NULL;
    attach.allow_writes = true;
    return target_of_held(held, launch_target(*twin), &attach, error);
}

static struct stacks *collect(struct launch *launch, const struct hold *hold,
                              struct attach_options attach, const struct backtrace_options *options,
                              char path[PATH_MAX], struct error *error)
{
    struct launch *twin;
    struct held *held = held_open(hold, launch->program_file, error);
    if (!held)
        return NULL;
    memcpy(path, held_guest(held)->path, PATH_MAX);
    struct target *target = pair(launch, held, hold->thread, attach, &twin, error);
    struct stacks *stacks = target ? target_collect(target, options, error) : NULL;
    target_release(target);
    if (twin) {
        add_stats(&launch->stats, target_stats(launch_target(twin)));
        launch_end(twin);
    }
    return stacks;
}

struct stacks *plain_collect(struct launch *launch, const struct hold *hold,
                             struct attach_options attach, const struct backtrace_options *options,
                             char path[PATH_MAX], struct error *error)
{
    *path = '\0';
    double start = task_now();
    struct stacks *stacks = collect(launch, hold, attach, options, path, error);
    launch->stats.halted_seconds += task_now() - start;
    if (hold->signal)
        launch_order(launch,
                     (struct keeper_order){.kind = KEEPER_RELEASE, .process = hold->process});
    return stacks;
}

bool plain_can_follow(void)
{
    return proc_is_ours() && tracee_is_allowed();
}

static bool ask_keeper(void *context, struct error *error)
{
    struct launch *launch = context;
    launch->awaits_glimpse = true;
    launch_order(launch, (struct keeper_order){.kind = KEEPER_GLIMPSE});
    while (launch->awaits_glimpse) {
        if (task_wait(&launch->glimpsed, FOREVER) != WAKE_READY)
            return error_cancelled(error);
    }
    launch->stats.halted_seconds += launch->glimpse->halted_seconds;
    return true;
}

/* 0 until the emulator has loaded the program, and once it has ended. */
static pid_t loaded_thread(const struct launch *launch)
{
    pid_t thread = launch->emulator ? proc_living_thread(launch->emulator) : 0;
    return thread && proc_is_loaded_emulator(thread) ? thread : 0;
}

/* Where the keeper cannot keep it waiting, its list of threads may change as it is read. */
static struct held *open_running(const struct launch *launch, struct hold *hold,
                                 struct error *error)
{
    enum { TRIES = 20 };
    double start = task_now();
    for (int tries = 0; tries < TRIES;) {
        if (task_sleep(fmin((task_now() - start) / 16, 0.1) + 1e-3) == WAKE_CANCELLED) {
            error_cancelled(error);
            return NULL;
        }
        *hold = (struct hold){.process = launch->emulator, .thread = loaded_thread(launch)};
        struct held *held = hold->thread ? held_open(hold, launch->program_file, error) : NULL;
        if (held)
            return held;
        tries += hold->thread != 0;
    }
    return NULL;
}

static struct target *follow(struct launch *launch, struct attach_options attach,
                             struct error *error)
{
    struct hold hold = {0};
    struct held *held = open_running(launch, &hold, error);
    struct target *target =
        held ? pair(launch, held, hold.thread, attach, &launch->twin, error) : NULL;
    if (target &&
        target_follow(target, &(struct glimpser){launch->glimpse, ask_keeper, launch}, error))
        return target;
    target_release(target);
    if (hold.thread && !loaded_thread(launch))
        error_set(error, ERROR_EXITED, "the program has ended");
    return NULL;
}

struct target *plain_follow(struct launch *launch, struct attach_options attach,
                            struct error *error)
{
    struct target *target = follow(launch, attach, error);
    launch_order(launch, (struct keeper_order){.kind = KEEPER_BEGIN});
    return target;
}
