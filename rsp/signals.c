/* Signals by GDB's numbers, which the protocol uses on every system. */
#include "rsp/session.h"

#include <signal.h>

struct known_signal {
    const char *name;
    int on_host;
    bool is_crash;
};

// clang-format off
#define PLAIN(name) {#name, name, false}
#define CRASH(name) {#name, name, true}
#define FOREIGN(name) {#name, 0, false}
/* Real-time signals are named after their numbers on Linux. */
#define REAL_TIME(number) {"SIG" #number, number, false}
#define TEN_REAL_TIME(tens)                                                         \
    REAL_TIME(tens##0), REAL_TIME(tens##1), REAL_TIME(tens##2), REAL_TIME(tens##3), \
    REAL_TIME(tens##4), REAL_TIME(tens##5), REAL_TIME(tens##6), REAL_TIME(tens##7), \
    REAL_TIME(tens##8), REAL_TIME(tens##9)

static const struct known_signal signals[RSP_LAST_SIGNAL + 1] = {
    [1] = PLAIN(SIGHUP), PLAIN(SIGINT), PLAIN(SIGQUIT), CRASH(SIGILL), CRASH(SIGTRAP),
    [6] = CRASH(SIGABRT), FOREIGN(SIGEMT), CRASH(SIGFPE), PLAIN(SIGKILL), CRASH(SIGBUS),
    [11] = CRASH(SIGSEGV), CRASH(SIGSYS), PLAIN(SIGPIPE), PLAIN(SIGALRM), PLAIN(SIGTERM),
    [16] = PLAIN(SIGURG), PLAIN(SIGSTOP), PLAIN(SIGTSTP), PLAIN(SIGCONT), PLAIN(SIGCHLD),
    [21] = PLAIN(SIGTTIN), PLAIN(SIGTTOU), PLAIN(SIGIO), PLAIN(SIGXCPU), PLAIN(SIGXFSZ),
    [26] = PLAIN(SIGVTALRM), PLAIN(SIGPROF), PLAIN(SIGWINCH), FOREIGN(SIGLOST), PLAIN(SIGUSR1),
    [31] = PLAIN(SIGUSR2), PLAIN(SIGPWR), PLAIN(SIGPOLL),
    [45] = REAL_TIME(33), REAL_TIME(34), REAL_TIME(35), REAL_TIME(36), REAL_TIME(37),
    [50] = REAL_TIME(38), REAL_TIME(39), TEN_REAL_TIME(4), TEN_REAL_TIME(5),
    [72] = REAL_TIME(60), REAL_TIME(61), REAL_TIME(62), REAL_TIME(63),
    [77] = REAL_TIME(32), REAL_TIME(64),
};
// clang-format on

static struct known_signal look_up(int signal)
{
    return signals[signal >= 0 && signal <= RSP_LAST_SIGNAL ? signal : 0];
}

const char *rsp_signal_name(int signal)
{
    return look_up(signal).name;
}

bool rsp_signal_is_crash(int signal)
{
    return look_up(signal).is_crash;
}

int rsp_signal_on_host(int signal)
{
    return look_up(signal).on_host;
}

/* A signal that GDB has no number for keeps the stub's, under this bit. */
enum { NAMELESS = 0x80 };

int rsp_signal_from_stub(const struct rsp_client *client, uint8_t number)
{
    if (!client->quirks->has_own_signals || number == 0)
        return number;
    for (int signal = 1; signal <= RSP_LAST_SIGNAL; signal++)
        if (signals[signal].on_host == number)
            return signal;
    return NAMELESS | number;
}

uint8_t rsp_signal_for_stub(const struct rsp_client *client, int signal)
{
    if (!client->quirks->has_own_signals)
        return (uint8_t)signal;
    return (uint8_t)(signal & NAMELESS ? signal & ~NAMELESS : rsp_signal_on_host(signal));
}
