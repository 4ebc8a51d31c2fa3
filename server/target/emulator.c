#include "server/target/emulator.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Fields of /proc/PID/task/TID/stat, numbered as in proc(5). */
enum { STATE_FIELD = 3, BLOCKED_FIELD = 32 };

enum activity {
    WAITING, /* or gone */
    BUSY,
    /* It runs, but would not take SIGTRAP. QEMU's own threads block every signal, and so do the
     * guest's while they are in its stub. */
    DEAF,
};

static bool send_signal(pid_t emulator, pid_t thread, int signal)
{
    return syscall(SYS_tgkill, emulator, thread, signal) == 0;
}

bool emulator_has_thread(pid_t emulator, pid_t thread)
{
    return send_signal(emulator, thread, 0);
}

double emulator_cpu_seconds(pid_t emulator)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(emulator, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return 0;
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int open_status(pid_t emulator, pid_t thread)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", emulator, thread);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static enum activity read_activity(int status)
{
    char text[1024];
    ssize_t size = read(status, text, sizeof text - 1);
    text[size > 0 ? size : 0] = '\0';
    const char *field = strrchr(text, ')'); /* the name before it may hold anything */
    if (!field || strncmp(field, ") R", 3) != 0)
        return WAITING;
    for (int number = STATE_FIELD; field && number <= BLOCKED_FIELD; number++)
        field = strchr(field + 1, ' ');
    if (!field)
        return WAITING;
    char *next;
    unsigned long long blocked = strtoull(field, &next, 10), ignored = strtoull(next, NULL, 10);
    return (blocked | ignored) & 1U << (SIGTRAP - 1) ? DEAF : BUSY;
}

bool emulator_may_be_in_stub(pid_t emulator, pid_t thread)
{
    int status = open_status(emulator, thread);
    if (status < 0)
        return false;
    enum activity activity = read_activity(status);
    close(status);
    return activity == DEAF;
}

/* The thread may block between the look and the signal, so nothing else comes between them. */
static bool signal_if_busy(pid_t emulator, pid_t thread, int signal)
{
    int status = open_status(emulator, thread);
    if (status < 0)
        return false;
    bool sent = read_activity(status) == BUSY && send_signal(emulator, thread, signal);
    close(status);
    return sent;
}

bool emulator_signal_if_busy(pid_t emulator, pid_t thread)
{
    return signal_if_busy(emulator, thread, SIGTRAP);
}

size_t emulator_find_busy(pid_t emulator, pid_t *threads, size_t capacity)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", emulator);
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    size_t count = 0;
    for (const struct dirent *entry; count < capacity && (entry = readdir(folder));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread > 0 && signal_if_busy(emulator, thread, 0))
            threads[count++] = thread;
    }
    closedir(folder);
    return count;
}
