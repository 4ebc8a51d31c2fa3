#include "server/launch/relay.h"

#include "server/held/proc.h"

#include <signal.h>
#include <unistd.h>

static const struct timespec at_once;

void relay_begin(void)
{
    sigset_t all;
    sigfillset(&all);
    while (sigtimedwait(&all, NULL, &at_once) > 0)
        continue;
}

static bool take_signal(int number, siginfo_t *info)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    return sigtimedwait(&only, info, &at_once) == number;
}

static bool is_pending(int number)
{
    sigset_t pending;
    /* This changes nothing, but it waits for a signal that is still on its way round the group. */
    setpgid(0, getpgrp());
    return sigpending(&pending) == 0 && sigismember(&pending, number) == 1;
}

/* Each of these two discards the other while that is pending, here as in the program. */
static bool is_overtaken(int number)
{
    siginfo_t info;
    return (number == SIGTSTP && take_signal(SIGCONT, &info)) ||
           (number == SIGCONT && is_pending(SIGTSTP));
}

void relay_signal(struct relay *relay, pid_t program, int number, pid_t sender)
{
    siginfo_t info;
    bool was_shared = take_signal(number, &info) ? info.si_pid == sender : is_overtaken(number);
    if (was_shared && (getpgid(program) == getpgrp() || sender == program)) {
        relay->shared |= signal_bit(number);
    } else {
        relay->passed_on |= signal_bit(number);
        kill(program, number);
    }
}

bool relay_was_sent(const struct relay *relay, int number)
{
    return (relay->passed_on | relay->shared) & signal_bit(number) || is_pending(number);
}

bool relay_was_ours_alone(const struct relay *relay, int number)
{
    return relay->passed_on & ~relay->shared & signal_bit(number) && !is_pending(number);
}
