#include "server/held/tracee.h"

#include "server/held/proc.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/procfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/ptrace.h>

enum { SYSTEM_CALL_TRAP = SIGTRAP | 0x80 };

/* The C library's wrapper wants every number as a pointer. */
static long request(int kind, pid_t thread, uintptr_t address, uintptr_t data)
{
    return syscall(SYS_ptrace, (long)kind, (long)thread, address, data);
}

bool tracee_is_allowed(void)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == parent)
            pause();
        _exit(EXIT_SUCCESS);
    }
    if (child < 0)
        return true; /* the emulator cannot be started either, which will be explained */
    bool is_allowed = request(PTRACE_SEIZE, child, 0, 0) == 0;
    kill(child, SIGKILL);
    int status = 0;
    while (waitpid(child, &status, __WALL) < 0 ? errno == EINTR : WIFSTOPPED(status))
        continue;
    return is_allowed;
}

bool tracee_seize(pid_t thread)
{
    if (request(PTRACE_SEIZE, thread, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL) != 0)
        return false;
    tracee_interrupt(thread);
    return true;
}

bool tracee_interrupt(pid_t thread)
{
    return request(PTRACE_INTERRUPT, thread, 0, 0) == 0;
}

static void read_call(pid_t thread, struct tracee_stop *stop)
{
    struct ptrace_syscall_info info = {0};
    request(PTRACE_GET_SYSCALL_INFO, thread, sizeof info, (uintptr_t)&info);
    *stop = (struct tracee_stop){
        .kind = info.op == PTRACE_SYSCALL_INFO_ENTRY ? TRACEE_ENTRY : TRACEE_EXIT,
        .call = info.entry.nr,
        .second_argument = info.entry.args[1],
    };
}

bool tracee_take_stop(pid_t thread, bool waits, struct tracee_stop *stop)
{
    siginfo_t info = {0};
    int options = WSTOPPED | WEXITED | WNOWAIT | __WALL | (waits ? 0 : WNOHANG);
    if (waitid(P_PID, (id_t)thread, &info, options) != 0 || info.si_pid == 0 ||
        info.si_code != CLD_TRAPPED)
        return false;
    int signal = info.si_status & 0xff;
    if (signal == SYSTEM_CALL_TRAP)
        read_call(thread, stop);
    else if (info.si_status >> 8 != PTRACE_EVENT_STOP)
        *stop = (struct tracee_stop){.kind = TRACEE_SIGNAL, .signal = signal};
    else
        *stop = (struct tracee_stop){.kind = signal == SIGTRAP ? TRACEE_INTERRUPTED
                                                               : TRACEE_GROUP_STOP};
    return true;
}

void tracee_run(pid_t thread, int signal)
{
    request(PTRACE_SYSCALL, thread, 0, (uintptr_t)signal);
}

bool tracee_detach(pid_t thread, int signal)
{
    return request(PTRACE_DETACH, thread, 0, (uintptr_t)signal) == 0;
}

bool tracee_read_word(pid_t thread, uint64_t address, unsigned long *word)
{
    return request(PTRACE_PEEKDATA, thread, (uintptr_t)address, (uintptr_t)word) == 0;
}

bool tracee_blocks(pid_t thread, int signal)
{
    uint64_t mask = 0;
    return request(PTRACE_GETSIGMASK, thread, sizeof mask, (uintptr_t)&mask) != 0 ||
           mask & signal_bit(signal);
}

pid_t tracee_signal_sender(pid_t thread)
{
    siginfo_t info = {0};
    request(PTRACE_GETSIGINFO, thread, 0, (uintptr_t)&info);
    return info.si_code <= 0 ? info.si_pid : 0;
}

static bool move_registers(int kind, pid_t thread, elf_greg_t *registers)
{
    struct iovec place = {registers, sizeof(elf_gregset_t)};
    return request(kind, thread, NT_PRSTATUS, (uintptr_t)&place) == 0;
}

static bool is_in_call(pid_t thread)
{
    size_t size;
    char *text = proc_read(thread, "syscall", &size);
    bool has_number = text && *text >= '0' && *text <= '9';
    free(text);
    return has_number;
}

void tracee_restart_call(pid_t thread)
{
    enum { RESTART = 512 }; /* ERESTARTSYS, to the kernel and to QEMU alike */
    elf_gregset_t registers;
    size_t matches = 0;
    if (!move_registers(PTRACE_GETREGSET, thread, registers))
        return;
    for (size_t i = 0; i < ELF_NGREG; i++) {
        if (registers[i] == (elf_greg_t)-EINTR) {
            registers[i] = (elf_greg_t)-RESTART;
            matches++;
        }
    }
    if (matches == 1 && is_in_call(thread))
        move_registers(PTRACE_SETREGSET, thread, registers);
}

/* Tries each register that is 0, until the kernel sees the argument change. */
static bool set_second_argument(pid_t thread, uint64_t value, size_t *index)
{
    elf_gregset_t registers;
    struct tracee_stop seen;
    if (!move_registers(PTRACE_GETREGSET, thread, registers))
        return false;
    for (*index = 0; *index < ELF_NGREG; ++*index) {
        if (registers[*index] != 0)
            continue;
        registers[*index] = value;
        move_registers(PTRACE_SETREGSET, thread, registers);
        read_call(thread, &seen);
        if (seen.second_argument == value)
            return true;
        registers[*index] = 0;
    }
    move_registers(PTRACE_SETREGSET, thread, registers);
    return false;
}

void tracee_call_with(pid_t thread, uint64_t value, struct tracee_stop *stop)
{
    elf_gregset_t registers;
    size_t index;
    if (!set_second_argument(thread, value, &index))
        return;
    tracee_run(thread, 0);
    if (tracee_take_stop(thread, true, stop) &&
        move_registers(PTRACE_GETREGSET, thread, registers) && registers[index] == value) {
        registers[index] = 0;
        move_registers(PTRACE_SETREGSET, thread, registers);
    }
}
