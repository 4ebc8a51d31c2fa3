#include "server/stub/emulator.h"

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
enum { STATE_FIELD = 3, CHILDREN_TIME_FIELD = 16, BLOCKED_FIELD = 32 };
enum { RECORD_SIZE = 1024 };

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

static int open_record(pid_t emulator, pid_t thread, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", emulator, thread, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void read_record(int record, char text[RECORD_SIZE])
{
    ssize_t size = read(record, text, RECORD_SIZE - 1);
    text[size > 0 ? size : 0] = '\0';
}

/* At the space before it. NULL if the record is shorter. */
static const char *find_field(const char *text, int wanted)
{
    const char *field = strrchr(text, ')'); /* the name before it may hold anything */
    for (int number = STATE_FIELD; field && number <= wanted; number++)
        field = strchr(field + 1, ' ');
    return field;
}

double emulator_children_seconds(pid_t emulator)
{
    char text[RECORD_SIZE], *next;
    int record = open_record(emulator, emulator, "stat");
    if (record < 0)
        return 0;
    read_record(record, text);
    close(record);
    const char *field = find_field(text, CHILDREN_TIME_FIELD);
    if (!field)
        return 0;
    double in_user_mode = strtod(field, &next);
    return (in_user_mode + strtod(next, NULL)) / (double)sysconf(_SC_CLK_TCK);
}

static enum activity read_activity(int status)
{
    char text[RECORD_SIZE];
    read_record(status, text);
    const char *field = find_field(text, STATE_FIELD);
    if (!field || field[1] != 'R' || !(field = find_field(text, BLOCKED_FIELD)))
        return WAITING;
    char *next;
    unsigned long long blocked = strtoull(field, &next, 10), ignored = strtoull(next, NULL, 10);
    return (blocked | ignored) & 1U << (SIGTRAP - 1) ? DEAF : BUSY;
}

static enum activity activity_of(pid_t emulator, pid_t thread)
{
    int status = open_record(emulator, thread, "stat");
    if (status < 0)
        return WAITING;
    enum activity activity = read_activity(status);
    close(status);
    return activity;
}

bool emulator_may_be_in_stub(pid_t emulator, pid_t thread)
{
    return activity_of(emulator, thread) == DEAF;
}

/* The thread may block between the look and the signal, so nothing else comes between them. */
bool emulator_signal_if_busy(pid_t emulator, pid_t thread)
{
    int status = open_record(emulator, thread, "stat");
    if (status < 0)
        return false;
    bool sent = read_activity(status) == BUSY && send_signal(emulator, thread, SIGTRAP);
    close(status);
    return sent;
}

unsigned long long emulator_turns(pid_t emulator, pid_t thread)
{
    int record = open_record(emulator, thread, "schedstat");
    if (record < 0)
        return 0;
    char text[RECORD_SIZE];
    read_record(record, text);
    close(record);
    const char *last = strrchr(text, ' ');
    return last ? strtoull(last, NULL, 10) : 0;
}

/* A thread that has been woken counts as running while it queues for a processor. It is still in
 * its call, though, and a signal would turn the time-out of poll() or select() into EINTR. */
static bool has_yet_to_run(pid_t emulator, const struct sleepers *sleepers, pid_t thread)
{
    for (size_t i = 0; i < sleepers->count; i++) {
        const struct sleeper *sleeper = &sleepers->list[i];
        if (sleeper->thread == thread)
            return sleeper->turns > 0 && sleeper->turns == emulator_turns(emulator, thread);
    }
    return false;
}

size_t emulator_find_busy(pid_t emulator, bool by_trap, struct sleepers *sleepers, pid_t *threads,
                          size_t capacity)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", emulator);
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    size_t count = 0;
    struct sleepers found = {0};
    for (const struct dirent *entry; count < capacity && (entry = readdir(folder));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        enum activity activity = thread > 0 ? activity_of(emulator, thread) : DEAF;
        if (thread > 0 && activity == DEAF && !by_trap)
            activity = BUSY;
        if (activity == BUSY && !has_yet_to_run(emulator, sleepers, thread))
            threads[count++] = thread;
        else if (activity != DEAF && found.count < SLEEPER_LIMIT)
            found.list[found.count++] = (struct sleeper){thread, emulator_turns(emulator, thread)};
    }
    closedir(folder);
    *sleepers = found;
    return count;
}
