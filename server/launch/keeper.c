/* With a stub, all but keeper_start() runs after fork() in a program with threads, and so allocates
 * nothing. */
#define _GNU_SOURCE /* NOLINT: for ppoll() and closefrom() */

#include "server/launch/keeper.h"

#include "server/base/promptness.h"
#include "server/held/warden.h"
#include "server/launch/inheritance.h"
#include "server/launch/relay.h"
#include "server/loop/task.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHANNEL_FD, LISTENER_FD, FIRST_FREE_FD };

struct keeper {
    const struct keeper_job *job;
    int channel; /* -1 once it has closed */
    pid_t owner, emulator;
    double deadline;
    bool listening, stopped, timed_out, dying, ended;
    enum { START_IS_FREE, START_IS_DUE, START_IS_PUT_OFF } start; /* until a sampler is ready */
    int memory; /* the emulator's, from the first glimpse on; else -1 */
    int status; /* once ended */
    struct warden warden;
    struct relay relay;
    struct remainders remainders;
};

void keeper_send(int channel, const void *message, size_t size)
{
    while (send(channel, message, size, MSG_NOSIGNAL) < 0 && io_must_wait())
        poll(&(struct pollfd){.fd = channel, .events = POLLOUT}, 1, -1);
}

static void tell(const struct keeper *keeper, struct keeper_news news)
{
    keeper_send(keeper->channel, &news, sizeof news);
}

static _Noreturn void fail(const struct keeper *keeper)
{
    tell(keeper, (struct keeper_news){.kind = KEEPER_FAILED, .value = errno});
    if (keeper->job->stub)
        stub_socket_remove(keeper->job->stub);
    _exit(EXIT_FAILURE);
}

static _Noreturn void become_emulator(const struct keeper *keeper, pid_t parent)
{
    const struct keeper_job *job = keeper->job;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    for (int fd = STDIN_FILENO; job->streams && fd <= STDERR_FILENO; fd++) {
        if (dup2(job->streams[fd], fd) < 0)
            fail(keeper);
    }
    if (!job->environment)
        inheritance_restore_signals();
    execve(job->command[0], (char *const *)job->command,
           job->environment ? (char *const *)job->environment : environ);
    fail(keeper);
}

/* Copying our memory would add a fiftieth to a short test. The child writes to none of it, and
 * makes no call that waits for us. */
static pid_t start_emulator(const struct keeper *keeper)
{
    pid_t self = getpid();
    pid_t child = vfork(); /* NOLINT */
    if (child == 0)
        become_emulator(keeper, self); /* NOLINT */
    return child;
}

static void signal_owner(const struct keeper *keeper, int number)
{
    if (getppid() == keeper->owner)
        kill(keeper->owner, number);
}

/* A shell sees only our owner, so that stops and goes on with the program. */
static void follow_stop(struct keeper *keeper, int number)
{
    keeper->stopped = true;
    if (number == SIGSTOP)
        signal_owner(keeper, SIGSTOP);
    else
        tell(keeper, (struct keeper_news){.kind = KEEPER_STOPPED, .value = number});
}

static void wake_owner(struct keeper *keeper)
{
    if (!keeper->stopped)
        return;
    keeper->stopped = false;
    tell(keeper, (struct keeper_news){.kind = KEEPER_CONTINUED});
    signal_owner(keeper, SIGCONT);
}

static bool deserves_stacks(const struct keeper *keeper, pid_t process, int number)
{
    return filter_is_crash(number) || (process == keeper->emulator && filter_signal_name(number) &&
                                       relay_was_sent(&keeper->relay, number));
}

static bool wants_hold(void *context, pid_t process, int number)
{
    const struct keeper *keeper = context;
    return keeper->channel >= 0 && !keeper->ended && !keeper->timed_out &&
           deserves_stacks(keeper, process, number);
}

static void tell_hold(void *context, const struct hold *hold)
{
    struct keeper *keeper = context;
    bool is_program = hold->process == keeper->emulator;
    if (is_program) {
        keeper->dying = true;
        keeper->deadline = FOREVER;
        wake_owner(keeper);
    }
    tell(keeper, (struct keeper_news){.kind = KEEPER_HELD, .value = is_program, .hold = *hold});
}

static void time_out(struct keeper *keeper)
{
    keeper->deadline = FOREVER;
    keeper->timed_out = true;
    wake_owner(keeper);
    tell(keeper, (struct keeper_news){.kind = KEEPER_TIMED_OUT});
    if (proc_is_ours())
        warden_hold_all(&keeper->warden);
    tell(keeper, (struct keeper_news){.kind = KEEPER_ALL_HELD});
}

static void note_end(struct keeper *keeper, const siginfo_t *info)
{
    int death = info->si_code == CLD_EXITED ? 0 : info->si_status;
    keeper->ended = true;
    keeper->deadline = FOREVER;
    keeper->status = death ? W_EXITCODE(0, death) : W_EXITCODE(info->si_status, 0);
    wake_owner(keeper);
    tell(keeper, (struct keeper_news){
                     .kind = KEEPER_ENDED,
                     .value = keeper->status,
                     .deserves_stacks = deserves_stacks(keeper, keeper->emulator, death),
                 });
}

/* Reaps orphans, and the threads that were traced, but not the emulator. */
static void look_at_children(struct keeper *keeper)
{
    int changes = keeper->job->stub ? 0 : WSTOPPED | WCONTINUED, always = WNOHANG | __WALL;
    while (!keeper->ended) {
        siginfo_t info = {0};
        if (waitid(P_ALL, 0, &info, WEXITED | changes | WNOWAIT | always) != 0 || !info.si_pid)
            return;
        bool is_end =
            info.si_code == CLD_EXITED || info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED;
        bool is_emulator = info.si_pid == keeper->emulator;
        if (is_end && is_emulator) {
            note_end(keeper, &info);
            return;
        }
        if (info.si_code != CLD_CONTINUED && !keeper->dying && !keeper->timed_out &&
            remainder_advance(&keeper->remainders, info.si_pid, keeper->memory))
            continue;
        waitid(P_PID, (id_t)info.si_pid, &info,
               (is_end ? WEXITED : WSTOPPED | WCONTINUED) | always);
        if (is_emulator && info.si_code == CLD_STOPPED && !keeper->timed_out)
            follow_stop(keeper, info.si_status);
        else if (is_emulator && info.si_code == CLD_CONTINUED)
            wake_owner(keeper);
    }
}

/* The emulator waits in the call for one of its later handlers, and that time does not count. */
static void put_off_start(struct keeper *keeper)
{
    keeper->start = START_IS_PUT_OFF;
    keeper->deadline = FOREVER;
}

static void allow_start(struct keeper *keeper)
{
    if (keeper->start == START_IS_PUT_OFF && keeper->job->timeout > 0 && !keeper->ended &&
        !keeper->timed_out)
        keeper->deadline = task_now() + keeper->job->timeout;
    keeper->start = START_IS_FREE;
}

static void take_glimpse(struct keeper *keeper)
{
    struct glimpse *glimpse = keeper->job->glimpse;
    if (keeper->memory < 0)
        keeper->memory = proc_open(glimpse->cpu.thread, "mem", O_RDWR);
    if (!keeper->dying && !keeper->timed_out && !keeper->ended)
        glimpse_take(glimpse, keeper->emulator, keeper->memory, &keeper->remainders);
    tell(keeper, (struct keeper_news){.kind = KEEPER_GLIMPSED});
}

static void take_order(struct keeper *keeper)
{
    struct keeper_order order;
    ssize_t size = recv(keeper->channel, &order, sizeof order, 0);
    if (size < 0 && io_must_wait())
        return;
    if (size != sizeof order)
        keeper->channel = -1;
    else if (order.kind == KEEPER_RELAY)
        relay_signal(&keeper->relay, keeper->emulator, order.value, order.process);
    else if (order.kind == KEEPER_BEGIN)
        allow_start(keeper);
    else if (order.kind == KEEPER_GLIMPSE)
        take_glimpse(keeper);
    else
        warden_release(&keeper->warden, order.process);
}

static void on_child(int number)
{
    (void)number; /* it only ends ppoll() */
}

/* Until a child changes, or one order or call has been served. */
static void serve_for(struct keeper *keeper, double seconds)
{
    sigset_t all_but_child;
    sigfillset(&all_but_child);
    sigdelset(&all_but_child, SIGCHLD);
    bool answers = warden_has_room(&keeper->warden) && keeper->start != START_IS_PUT_OFF;
    struct pollfd watched[] = {
        {.fd = keeper->channel, .events = POLLIN},
        {.fd = answers ? keeper->warden.listener : -1, .events = POLLIN},
    };
    double bounded = fmin(fmax(seconds, 0), 86400);
    struct timespec limit = {(time_t)bounded, (long)(fmod(bounded, 1) * 1e9)};
    if (ppoll(watched, COUNT_OF(watched), &limit, &all_but_child) <= 0)
        return;
    if (watched[0].revents)
        take_order(keeper);
    else if (keeper->start == START_IS_DUE && proc_is_loaded_emulator(keeper->emulator))
        put_off_start(keeper);
    else
        warden_answer(&keeper->warden);
}

/* Returns when the channel closes. */
static void watch(struct keeper *keeper)
{
    /* Closing an inotify descriptor would take longer than all these looks together. */
    static const double look_again = 200e-6;
    struct stub_socket *stub = keeper->job->stub;
    while (keeper->channel >= 0) {
        look_at_children(keeper);
        double wake_up = fmin(keeper->deadline, main_frame_guard(&keeper->warden.main_frame));
        bool awaits_stub = stub && !keeper->ended && !keeper->listening;
        if (awaits_stub && (keeper->listening = access(stub->path, F_OK) == 0))
            tell(keeper, (struct keeper_news){
                             .kind = KEEPER_LISTENING, .value = keeper->emulator, .stub = *stub});
        else if (task_now() >= keeper->deadline)
            time_out(keeper);
        else
            serve_for(keeper, awaits_stub ? look_again : wake_up - task_now());
    }
}

/* A process's end is told only once its traced threads have been reaped. */
static void reap(pid_t child)
{
    for (;;) {
        int status;
        pid_t reaped = waitpid(-1, &status, __WALL);
        if (reaped < 0 ? errno != EINTR : reaped == child && !WIFSTOPPED(status))
            return;
    }
}

void keeper_kill_children(bool (*chooses)(pid_t child))
{
    pid_t children[256];
    for (bool goes_on = proc_is_ours(); goes_on;) {
        size_t count = proc_children(getpid(), children, COUNT_OF(children));
        pid_t last = 0;
        for (size_t i = 0; i < count; i++) {
            if ((!chooses || chooses(children[i])) && kill(children[i], SIGKILL) == 0)
                last = children[i];
        }
        if ((goes_on = last != 0))
            reap(last);
    }
}

/* Under plain QEMU they outlive the program. But a run that is broken off leaves nothing. */
static bool spares_children(const struct keeper *keeper)
{
    if (!keeper->ended || keeper->timed_out)
        return false;
    return WIFEXITED(keeper->status) ||
           (!keeper->job->stub && !relay_was_ours_alone(&keeper->relay, WTERMSIG(keeper->status)));
}

/* Reaps those that have ended. */
static bool has_children(void)
{
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
        continue;
    return reaped == 0;
}

/* Out of the way of what becomes of our owner's job, terminal and folder. */
static void linger(struct keeper *keeper)
{
    keeper_send(CHANNEL_FD, &(struct keeper_news){.kind = KEEPER_LINGERS},
                sizeof(struct keeper_news));
    setsid();
    (void)!chdir("/");
    close(CHANNEL_FD);
    keeper->start = START_IS_FREE;
    warden_release(&keeper->warden, 0);
    while (has_children())
        serve_for(keeper, FOREVER);
}

static void clean_up(struct keeper *keeper)
{
    bool spares = spares_children(keeper);
    kill(keeper->emulator, SIGKILL);
    reap(keeper->emulator);
    if (keeper->job->stub) /* only now, since the emulator may have been making it */
        stub_socket_remove(keeper->job->stub);
    if (!spares)
        keeper_kill_children(NULL);
    if (keeper->warden.listener >= 0 && has_children())
        linger(keeper);
}

/* The keeper takes the filter itself, so that the listener need not be handed over. */
static void prepare_holding(struct keeper *keeper)
{
    errno = ENOENT;
    if (!proc_is_ours() || (keeper->warden.listener = filter_install()) < 0)
        tell(keeper, (struct keeper_news){.kind = KEEPER_REFUSED, .value = errno});
    if (keeper->job->timeout > 0)
        keeper->deadline = task_now() + keeper->job->timeout;
}

/* Whoever waits for the end of one of our streams or sockets must not wait for the keeper. */
static void close_the_rest(struct keeper *keeper)
{
    keeper->channel = dup2(keeper->channel, CHANNEL_FD);
    if (keeper->warden.listener >= 0)
        keeper->warden.listener = dup2(keeper->warden.listener, LISTENER_FD);
    else
        close(LISTENER_FD);
    closefrom(FIRST_FREE_FD);
}

static _Noreturn void keep(const struct keeper_job *job, int channel, pid_t owner)
{
    struct keeper keeper = {
        .job = job,
        .channel = channel,
        .owner = owner,
        .deadline = FOREVER,
        .start = job->glimpse ? START_IS_DUE : START_IS_FREE,
        .memory = -1,
        .warden = {.listener = -1, .wants = wants_hold, .tell = tell_hold, .context = &keeper},
    };
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    inheritance_drop_handlers();
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child}, NULL);
    if (!job->stub)
        prepare_holding(&keeper);
    if ((job->stub && !stub_socket_prepare(job->stub)) ||
        (keeper.emulator = start_emulator(&keeper)) < 0)
        fail(&keeper);
    keeper.warden.program = keeper.emulator;
    relay_begin();
    close_the_rest(&keeper);
    inheritance_rename("run-keeper"); /* a signal to both of us would pass for one to the group */
    if (job->glimpse) {
        ask_for_prompt_turns();
        tell(&keeper, (struct keeper_news){.kind = KEEPER_STARTED, .value = keeper.emulator});
    }
    watch(&keeper);
    clean_up(&keeper);
    _exit(EXIT_SUCCESS);
}

pid_t keeper_start(const struct keeper_job *job, int *channel)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) != 0)
        return -1;
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pid_t owner = getpid(), keeper = fork();
    if (keeper == 0)
        keep(job, ends[1], owner);
    int cause = errno;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    close(ends[1]);
    if (keeper < 0)
        close(ends[0]);
    else
        *channel = ends[0];
    errno = cause;
    return keeper;
}
