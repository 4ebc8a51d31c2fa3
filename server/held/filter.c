#include "server/held/filter.h"

#include "server/held/tracee.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From Linux 6.6: wake the listener on the caller's processor, which is about to be idle. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

/* From Linux 5.19. */
#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

static const char *const names[] = {
    [SIGQUIT] = "SIGQUIT", [SIGILL] = "SIGILL",   [SIGTRAP] = "SIGTRAP",
    [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE",
    [SIGSEGV] = "SIGSEGV", [SIGTERM] = "SIGTERM", [SIGSYS] = "SIGSYS",
};

const char *filter_signal_name(int number)
{
    return number > 0 && (size_t)number < COUNT_OF(names) ? names[number] : NULL;
}

bool filter_is_crash(int number)
{
    return filter_signal_name(number) && number != SIGQUIT && number != SIGTERM;
}

static uint32_t named_signals(void)
{
    uint64_t mask = 0;
    for (int number = 1; (size_t)number < COUNT_OF(names); number++)
        mask |= names[number] ? signal_bit(number) : 0;
    return (uint32_t)mask;
}

/* Children that are no QEMU inherit the filter, so it lets through all that it can. It does not ask
 * for the caller's ABI: a call that only shares the number is let pass like any other. */
static int load_program(void)
{
    enum { LOW = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0 };
    enum { SETS = 13, SWAPS = 15, ASKS = 17, WAIT = 19, ALLOW = 20 };
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
/* The low half tells a pointer from NULL, but for a chance that costs only a stack. */
#define LOAD_ARGUMENT(index) \
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[index]) + LOW)
#define JUMP(from, test, value, then, otherwise) \
    [from] = BPF_JUMP(BPF_JMP | (test) | BPF_K, value, (then) - (from)-1, (otherwise) - (from)-1)
    struct sock_filter code[] = {
        LOAD(nr),
        JUMP(1, BPF_JEQ, SYS_rt_sigaction, 2, ALLOW),
        LOAD_ARGUMENT(0),
        BPF_STMT(BPF_ALU | BPF_SUB | BPF_K, 1),
        JUMP(4, BPF_JGE, 32, ALLOW, 5),
        BPF_STMT(BPF_MISC | BPF_TAX, 0),
        BPF_STMT(BPF_LD | BPF_IMM, 1),
        BPF_STMT(BPF_ALU | BPF_LSH | BPF_X, 0),
        BPF_STMT(BPF_MISC | BPF_TAX, 0), /* X is the signal's bit */
        LOAD_ARGUMENT(1),
        JUMP(10, BPF_JEQ, 0, ASKS, 11),
        LOAD_ARGUMENT(2),
        JUMP(12, BPF_JEQ, 0, SETS, SWAPS),
        [SETS] = BPF_STMT(BPF_MISC | BPF_TXA, 0),
        JUMP(SETS + 1, BPF_JSET, named_signals(), WAIT, ALLOW),
        [SWAPS] = BPF_STMT(BPF_MISC | BPF_TXA, 0),
        JUMP(SWAPS + 1, BPF_JSET, (uint32_t)signal_bit(SIGSEGV), WAIT, ALLOW),
        [ASKS] = BPF_STMT(BPF_MISC | BPF_TXA, 0),
        JUMP(ASKS + 1, BPF_JSET, (uint32_t)SIGNALS_LEFT_TO_HOST, WAIT, ALLOW),
        [WAIT] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        [ALLOW] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    /* Without SPEC_ALLOW, some kernels slow down whatever has a filter. TSYNC_ESRCH does nothing
     * here, but a kernel that knows it (5.7) can also let a call pass (5.5). */
    unsigned long flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW |
                          SECCOMP_FILTER_FLAG_TSYNC_ESRCH;
    struct sock_fprog program = {COUNT_OF(code), code};
    /* A signal fails a waiting call with EINTR, which no caller of sigaction() expects. This flag
     * ends that once we have received the call. Nothing does before. */
    long listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                            flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, &program);
    if (listener < 0 && errno == EINVAL)
        listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    return (int)listener;
}

int filter_install(void)
{
    int listener = load_program();
    /* That costs the children their set-uid programs, so only where the kernel insists. */
    if (listener < 0 && errno == EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        listener = load_program();
    if (listener >= 0)
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    return listener;
}

bool filter_receive(int listener, struct filter_call *call)
{
    struct seccomp_notif notice = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0)
        return false;
    *call = (struct filter_call){.listener = listener,
                                 .id = notice.id,
                                 .thread = (pid_t)notice.pid,
                                 .signal = (int)notice.data.args[0],
                                 .action = notice.data.args[1],
                                 .old_action = notice.data.args[2]};
    return true;
}

void filter_let_pass(const struct filter_call *call)
{
    struct seccomp_notif_resp answer = {.id = call->id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(call->listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

bool filter_seize_caller(const struct filter_call *call)
{
    if (!tracee_seize(call->thread))
        return false;
    struct seccomp_notif_resp answer = {.id = call->id, .error = -TRACEE_RESTART};
    ioctl(call->listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    return true;
}
