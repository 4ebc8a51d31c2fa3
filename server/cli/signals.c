#include "server/cli/signals.h"

#include "server/base/log.h"
#include "server/launch/launch.h"

#include <errno.h>
#include <ev.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

/* These are plain handlers, since libev's watchers do not tell who sent a signal. */

static volatile sig_atomic_t interruption;
static struct ev_loop *loop;
static ev_async interrupted;

static const struct launch *_Atomic guest;
static struct sigaction before_relay[NSIG];
static sigset_t relayed, before_holding;
static bool is_held_back;
/* `timeout` signals us and then our group. By then the first signal may have ended the program. */
static volatile sig_atomic_t last_relayed, last_sender;

static bool asks_to_end(int signal)
{
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

static bool is_own_fault(int signal, const siginfo_t *info)
{
    return info->si_code > 0 && (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
                                 signal == SIGFPE || signal == SIGTRAP || signal == SIGSYS);
}

static void relay(const struct launch *program, int signal, pid_t sender)
{
    last_relayed = signal;
    last_sender = sender;
    if (sender != getpid())
        launch_relay(program, signal, sender);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    const struct launch *program = guest;
    pid_t sender = info->si_code <= 0 ? info->si_pid : 0;
    /* Under a stub, a guest gets its signal only once the loop has a turn. */
    if (asks_to_end(signal))
        log_stop_waiting();
    if (info->si_code == SI_TIMER) {
        log_stop_waiting();
    } else if (is_own_fault(signal, info)) {
        sigaction(signal, &before_relay[signal], NULL); /* and it comes again */
    } else if (program) {
        relay(program, signal, sender);
    } else if (signal == last_relayed && sender && sender == last_sender) {
        last_relayed = 0;
    } else if (asks_to_end(signal)) { /* after SIGPIPE the write fails, and its caller sees that */
        interruption = signal;
        ev_async_send(loop, &interrupted);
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

/* With no SA_RESTART, a write to a stalled pipe can be interrupted. The mask keeps signals in their
 * order. */
static bool install_handler(int signal, struct sigaction *before)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    sigfillset(&action.sa_mask);
    return sigaction(signal, &action, before) == 0;
}

/* A signal that we were told to ignore, as by nohup, stays ignored for us and for a guest. */
static void catch_signal(int signal)
{
    struct sigaction action;
    if (sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
        install_handler(signal, NULL);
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

void signals_hold_back(void)
{
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); /* which guards the files that we map */
    is_held_back = pthread_sigmask(SIG_BLOCK, &all, &before_holding) == 0;
}

/* One that we inherited as ignored is relayed too, since the program may come to handle it. */
static void begin_relay(bool job_control)
{
    static const struct sigaction ignoring = {.sa_handler = SIG_IGN};
    for (int signal = 1; signal < NSIG; signal++) {
        bool is_of_terminal = signal == SIGTTIN || signal == SIGTTOU;
        if (signal == SIGCHLD || signal == SIGBUS ||
            (!job_control && (is_of_terminal || signal == SIGTSTP || signal == SIGCONT)))
            continue;
        /* Those two go to the whole group, and if we caught them, our own writes would fail. */
        if (is_of_terminal ? sigaction(signal, &ignoring, &before_relay[signal]) == 0
                           : install_handler(signal, &before_relay[signal]))
            sigaddset(&relayed, signal);
    }
}

/* The others stay caught, so that a late one does not cost the stacks. */
static void end_relay(void)
{
    for (int signal = 1; signal < NSIG; signal++) {
        if (sigismember(&relayed, signal) == 1 &&
            (asks_to_end(signal) || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU))
            sigaction(signal, &before_relay[signal], NULL);
    }
    sigemptyset(&relayed);
}

void signals_relay_to(const struct launch *program, bool job_control)
{
    guest = program;
    if (program)
        begin_relay(job_control);
    else
        end_relay();
    if (is_held_back)
        pthread_sigmask(SIG_SETMASK, &before_holding, NULL);
    is_held_back = false;
}

/* Only a signal ends a write that blocks, and each of several may. */
void signals_stop_waiting_after(double seconds)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM};
    double whole, fraction = modf(fmin(seconds, INT_MAX), &whole);
    struct itimerspec setting = {.it_value = {(time_t)whole, (long)(fraction * 1e9)},
                                 .it_interval = {.tv_sec = 1}};
    timer_t timer;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
        timer_settime(timer, 0, &setting, NULL);
}

bool signals_interrupted(void)
{
    return interruption != 0;
}

void signals_forget_interruption(void)
{
    interruption = 0;
}

void signals_end_by(int signal)
{
    if (!interruption)
        interruption = signal;
}

void signals_raise_again(void)
{
    int number = interruption;
    if (!number)
        return;
#ifdef __SANITIZE_ADDRESS__
    __lsan_do_recoverable_leak_check(); /* as an exit would */
#endif
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0); /* a limit of 0 does not stop a core that goes to a pipe */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    kill(getpid(), number);
}
