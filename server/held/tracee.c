#include "server/held/tracee.h"

#include "server/held/proc.h"
#include "server/loop/task.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/procfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <linux/ptrace.h>

enum { SYSTEM_CALL_TRAP = SIGTRAP | 0x80 };

/* The C library's wrapper wants every number as a pointer. */
static long request(int kind, pid_t thread, uintptr_t address, uintptr_t data)
{
    return syscall(SYS_ptrace, (long)kind, (long)thread, address, data);
}

/* It makes one call over and over, with arguments that no other register is likely to hold. It
 * sleeps in between, so that it keeps no processor from us. */
static pid_t start_decoy(void)
{
    pid_t parent = getpid(), child = fork();
    if (child != 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (syscall(SYS_getppid, -1001L, -1002L, -1003L, -1004L) == parent)
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    _exit(EXIT_SUCCESS);
}

static void end_decoy(pid_t child)
{
    kill(child, SIGKILL);
    int status = 0;
    while (waitpid(child, &status, __WALL) < 0 ? errno == EINTR : WIFSTOPPED(status))
        continue;
}

bool tracee_is_allowed(void)
{
    pid_t child = start_decoy();
    if (child < 0)
        return true; /* the emulator cannot be started either, which will be explained */
    bool is_allowed = request(PTRACE_SEIZE, child, 0, 0) == 0;
    end_decoy(child);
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
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
        *stop = (struct tracee_stop){.kind = TRACEE_ENTRY, .call = info.entry.nr};
        memcpy(stop->values, info.entry.args, sizeof info.entry.args);
    } else {
        *stop = (struct tracee_stop){.kind = TRACEE_EXIT};
        stop->values[TRACEE_RESULT] = (uint64_t)info.exit.rval;
    }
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

/* A first thread's end is not told while others live, so this cannot simply wait. */
bool tracee_await_stop(pid_t thread, struct tracee_stop *stop)
{
    struct proc_status status;
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGCHLD);
    double next_check = 0;
    while (!tracee_take_stop(thread, false, stop)) {
        if (next_check > 0 && task_now() >= next_check &&
            !(proc_status(thread, &status) && status.tracer == getpid()))
            return false;
        if (task_now() >= next_check)
            next_check = task_now() + 0.02;
        sigtimedwait(&stops, NULL, &(struct timespec){.tv_nsec = 20000000});
    }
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

uint64_t tracee_blocked(pid_t thread)
{
    uint64_t mask = UINT64_MAX;
    request(PTRACE_GETSIGMASK, thread, sizeof mask, (uintptr_t)&mask);
    return mask;
}

bool tracee_block(pid_t thread, uint64_t mask)
{
    return request(PTRACE_SETSIGMASK, thread, sizeof mask, (uintptr_t)&mask) == 0;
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

bool tracee_get(pid_t thread, int place, uint64_t *value)
{
    elf_gregset_t registers;
    if (place < 0 || !move_registers(PTRACE_GETREGSET, thread, registers))
        return false;
    *value = (uint64_t)(long)registers[place];
    return true;
}

bool tracee_set(pid_t thread, int place, uint64_t value)
{
    elf_gregset_t registers;
    if (place < 0 || !move_registers(PTRACE_GETREGSET, thread, registers))
        return false;
    registers[place] = (elf_greg_t)value;
    return move_registers(PTRACE_SETREGSET, thread, registers);
}

/* Tries each register that holds the value, until the kernel sees it change. -1 if none does. */
static int find_place(pid_t thread, const struct tracee_stop *stop, size_t which)
{
    uint64_t value = stop->values[which], held;
    for (int place = 0; place < (int)ELF_NGREG; place++) {
        struct tracee_stop seen;
        if (!tracee_get(thread, place, &held) || (elf_greg_t)held != (elf_greg_t)value)
            continue;
        tracee_set(thread, place, value ^ 1);
        read_call(thread, &seen);
        tracee_set(thread, place, value);
        if (seen.values[which] != value)
            return place;
    }
    return -1;
}

static bool run_on(pid_t thread, struct tracee_stop *stop)
{
    tracee_run(thread, 0);
    return tracee_take_stop(thread, true, stop);
}

void tracee_find_places(int places[TRACEE_VALUES])
{
    for (size_t i = 0; i < TRACEE_VALUES; i++)
        places[i] = -1;
    struct tracee_stop stop;
    pid_t child = start_decoy();
    if (child < 0)
        return;
    bool goes_on = tracee_seize(child) && tracee_take_stop(child, true, &stop);
    while (goes_on && (stop.kind != TRACEE_ENTRY || stop.call != SYS_getppid))
        goes_on = run_on(child, &stop);
    for (size_t i = 0; goes_on && i < TRACEE_RESULT; i++)
        places[i] = find_place(child, &stop, i);
    if (goes_on && run_on(child, &stop) && stop.kind == TRACEE_EXIT)
        places[TRACEE_RESULT] = find_place(child, &stop, TRACEE_RESULT);
    end_decoy(child);
}

bool tracee_last_call(pid_t thread, struct tracee_stop *entry)
{
    size_t size;
    char *text = proc_read(thread, "syscall", &size), *next = text;
    bool has_number = text && *text >= '0' && *text <= '9';
    *entry = (struct tracee_stop){.kind = TRACEE_ENTRY};
    if (has_number)
        entry->call = strtoull(next, &next, 10);
    for (size_t i = 0; has_number && i < TRACEE_RESULT; i++)
        entry->values[i] = strtoull(next, &next, 16);
    free(text);
    return has_number;
}

void tracee_restart_call(pid_t thread)
{
    elf_gregset_t registers;
    struct tracee_stop entry;
    size_t matches = 0;
    if (!move_registers(PTRACE_GETREGSET, thread, registers))
        return;
    for (size_t i = 0; i < ELF_NGREG; i++) {
        if (registers[i] == (elf_greg_t)-EINTR) {
            registers[i] = (elf_greg_t)-TRACEE_RESTART;
            matches++;
        }
    }
    if (matches == 1 && tracee_last_call(thread, &entry))
        move_registers(PTRACE_SETREGSET, thread, registers);
}

void tracee_call_with(pid_t thread, uint64_t value, struct tracee_stop *stop)
{
    int place = find_place(thread, stop, 1);
    uint64_t former = stop->values[1], held;
    if (tracee_set(thread, place, value) && run_on(thread, stop) &&
        tracee_get(thread, place, &held) && held == value)
        tracee_set(thread, place, former);
}
