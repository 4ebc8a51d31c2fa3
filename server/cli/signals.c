#include "server/cli/signals.h"

#include "server/base/log.h"
#include "server/loop/task.h"
#include "server/target/target.h"

#include <errno.h>
#include <ev.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

/* These are plain handlers, since libev's watchers do not tell who sent a signal. */

static volatile sig_atomic_t interruption, guest;
static struct ev_loop *loop;
static ev_async interrupted;

/* The guest shares our process group, so it has had what the terminal or itself sent to that. */
static bool guest_lacks(int signal, const siginfo_t *info)
{
    if (info->si_code == SI_USER || info->si_code == SI_QUEUE)
        return info->si_pid != guest;
    return signal != SIGINT && signal != SIGQUIT;
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    if (signal == SIGPIPE)
        return; /* the write fails, and its caller deals with that */
    int saved_errno = errno;
    log_stop_waiting(); /* a guest too gets its signal only once the loop has a turn */
    if (!guest) {
        interruption = signal;
        ev_async_send(loop, &interrupted);
    } else if (guest_lacks(signal, info)) {
        kill(guest, signal);
    }
    errno = saved_errno;
}

static void on_interrupted(struct ev_loop *unused, ev_async *watcher, int events)
{
    (void)unused, (void)events;
    task_cancel(watcher->data);
    if (interruption == SIGINT)
        targets_hurry();
}

/* A signal that we were told to ignore, as by nohup, stays ignored for us and for a guest. With no
 * SA_RESTART, a write to a stalled pipe can be interrupted. */
static void catch_signal(int signal)
{
    struct sigaction action;
    if (sigaction(signal, NULL, &action) != 0 || action.sa_handler == SIG_IGN)
        return;
    action = (struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    sigemptyset(&action.sa_mask);
    sigaction(signal, &action, NULL);
}

void signals_watch(void)
{
    static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    loop = task_loop();
    ev_async_init(&interrupted, on_interrupted);
    interrupted.data = task_current();
    ev_async_start(loop, &interrupted);
    for (size_t i = 0; i < sizeof caught / sizeof *caught; i++)
        catch_signal(caught[i]);
}

void signals_unwatch(void)
{
    ev_async_stop(loop, &interrupted);
}

void signals_forward_to(pid_t process)
{
    static const int also_forwarded[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGABRT};
    guest = process;
    for (size_t i = 0; i < sizeof also_forwarded / sizeof *also_forwarded; i++)
        catch_signal(also_forwarded[i]);
}

bool signals_interrupted(void)
{
    return interruption != 0;
}

void signals_forget_interruption(void)
{
    interruption = 0;
}

void signals_raise_again(void)
{
    if (!interruption)
        return;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal(interruption, SIG_DFL);
    raise(interruption);
}
