/* All but keeper_start() runs after fork() in a program with threads: no allocation, no stdio. */
#define _GNU_SOURCE /* NOLINT: for ppoll() and closefrom() */

#include "server/launch/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void tell(int channel, struct keeper_news news)
{
    send(channel, &news, sizeof news, MSG_NOSIGNAL);
}

static _Noreturn void fail(const struct keeper_job *job, int channel)
{
    tell(channel, (struct keeper_news){.kind = KEEPER_FAILED, .value = errno});
    stub_socket_remove(job->stub);
    _exit(EXIT_FAILURE);
}

/* Our handlers must not run in the moment between unblocking signals and exec. */
static void restore_signals(const sigset_t *mask)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            signal(number, SIG_DFL);
    }
    sigprocmask(SIG_SETMASK, mask, NULL);
}

static void forbid_core_files(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_CORE, &limit);
    limit.rlim_cur = 0;
    setrlimit(RLIMIT_CORE, &limit);
}

static _Noreturn void become_emulator(const struct keeper_job *job, int channel, pid_t keeper,
                                      const sigset_t *mask)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != keeper)
        _exit(EXIT_FAILURE);
    for (int fd = STDIN_FILENO; job->streams && fd <= STDERR_FILENO; fd++) {
        if (dup2(job->streams[fd], fd) < 0)
            fail(job, channel);
    }
    forbid_core_files();
    restore_signals(mask);
    execv(job->command[0], (char *const *)job->command);
    fail(job, channel);
}

/* Reaps orphans on the way. Gives true, and the status, once the emulator has ended. */
static bool has_ended(pid_t emulator, int *status)
{
    for (;;) {
        siginfo_t info = {0};
        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0)
            return false;
        if (info.si_pid == emulator) {
            *status = info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0)
                                                 : W_EXITCODE(0, info.si_status);
            return true;
        }
        waitpid(info.si_pid, NULL, 0);
    }
}

static void on_child(int number)
{
    (void)number; /* it only ends ppoll() */
}

/* Returns when the channel closes: true if the emulator had exited by itself by then. */
static bool watch(const struct keeper_job *job, int channel, pid_t emulator)
{
    /* Closing an inotify descriptor would take longer than all these looks together. */
    static const struct timespec look_again = {.tv_nsec = 200000};
    sigset_t all_but_child;
    sigfillset(&all_but_child);
    sigdelset(&all_but_child, SIGCHLD);

    bool listening = false, ended = false;
    int status = 0;
    struct pollfd closing = {.fd = channel, .events = POLLIN};
    do {
        if (!ended && has_ended(emulator, &status)) {
            ended = true;
            tell(channel, (struct keeper_news){.kind = KEEPER_ENDED, .value = status});
        } else if (!ended && !listening && access(job->stub->path, F_OK) == 0) {
            listening = true;
            tell(channel, (struct keeper_news){KEEPER_LISTENING, emulator, *job->stub});
        }
    } while (ppoll(&closing, 1, listening || ended ? NULL : &look_again, &all_but_child) <= 0);
    return ended && WIFEXITED(status);
}

/* Each child that dies leaves us its own, so this is repeated until it finds none. Only we reap
 * them, so the ids cannot be stale. */
static bool kill_children(void)
{
    char list[4096];
    int fd = open("/proc/thread-self/children", O_RDONLY);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, list, sizeof list);
    close(fd);
    bool killed = false;
    pid_t child = 0;
    for (ssize_t i = 0; i < size; i++) {
        if (list[i] != ' ') {
            child = 10 * child + (list[i] - '0');
            continue;
        }
        if (child > 0 && kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child)
            killed = true;
        child = 0;
    }
    return killed;
}

static _Noreturn void keep(const struct keeper_job *job, int channel, const sigset_t *mask)
{
    pid_t keeper = getpid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child}, NULL);
    if (!stub_socket_prepare(job->stub))
        fail(job, channel);
    pid_t emulator = fork();
    if (emulator < 0)
        fail(job, channel);
    if (emulator == 0)
        become_emulator(job, channel, keeper, mask);

    /* Whoever waits for the end of one of our streams or sockets must not wait for the keeper. */
    channel = dup2(channel, 0);
    closefrom(1);
    bool exited = watch(job, channel, emulator);
    kill(emulator, SIGKILL);
    waitpid(emulator, NULL, 0);
    stub_socket_remove(job->stub); /* only now, since the emulator may have been making it */
    while (!exited && kill_children())
        continue;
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
    pid_t keeper = fork();
    if (keeper == 0)
        keep(job, ends[1], &mask);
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
