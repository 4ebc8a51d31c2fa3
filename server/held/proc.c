#include "server/held/proc.h"

#include "server/base/path.h"
#include "unwind/buffer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ENTRY_PATH_SIZE = 64, ENTRY_SIZE_LIMIT = 64 << 20 };

bool proc_is_ours(void)
{
    char text[16] = "";
    return readlink("/proc/self", text, sizeof text - 1) > 0 && strtol(text, NULL, 10) == getpid();
}

int proc_open(pid_t thread, const char *entry, int flags)
{
    char path[ENTRY_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/%s", thread, entry);
    return open(path, flags | O_CLOEXEC);
}

static char *read_to_end(int fd, size_t *size)
{
    struct buffer text = {0};
    char piece[4096];
    ssize_t count;
    while ((count = read(fd, piece, sizeof piece)) >= 0 && text.size < ENTRY_SIZE_LIMIT &&
           buffer_add(&text, piece, (size_t)count)) {
        *size = text.size;
        if (count == 0)
            return text.data;
    }
    if (text.size >= ENTRY_SIZE_LIMIT)
        errno = EFBIG;
    buffer_free(&text);
    return NULL;
}

char *proc_read(pid_t thread, const char *entry, size_t *size)
{
    int fd = proc_open(thread, entry, O_RDONLY);
    if (fd < 0)
        return NULL;
    char *text = read_to_end(fd, size);
    close(fd);
    return text;
}

/* An entry that fits, without allocating. */
static void read_short(pid_t thread, const char *entry, char *text, size_t capacity)
{
    int fd = proc_open(thread, entry, O_RDONLY);
    ssize_t size = fd < 0 ? 0 : read(fd, text, capacity - 1);
    text[size > 0 ? size : 0] = '\0';
    if (fd >= 0)
        close(fd);
}

static const char *field_of(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? found + strlen(label) : "";
}

static uint64_t last_number(const char *line)
{
    const char *last = line + strcspn(line, "\n");
    while (last > line && last[-1] != '\t')
        last--;
    return strtoull(last, NULL, 10);
}

bool proc_status(pid_t thread, struct proc_status *status)
{
    char text[16 << 10]; /* a user may be in many groups */
    read_short(thread, "status", text, sizeof text);
    pid_t own_id = (pid_t)last_number(field_of(text, "\nNSpid:\t"));
    *status = (struct proc_status){
        .state = *field_of(text, "\nState:\t"),
        .process = (pid_t)last_number(field_of(text, "\nTgid:\t")),
        .tracer = (pid_t)last_number(field_of(text, "\nTracerPid:\t")),
        .own_id = own_id ? own_id : thread,
        .user = (uid_t)last_number(field_of(text, "\nUid:\t")),
        .filters = (unsigned)last_number(field_of(text, "\nSeccomp_filters:\t")),
        .ignored = strtoull(field_of(text, "\nSigIgn:\t"), NULL, 16),
        .caught = strtoull(field_of(text, "\nSigCgt:\t"), NULL, 16),
        .pending = strtoull(field_of(text, "\nSigPnd:\t"), NULL, 16) |
                   strtoull(field_of(text, "\nShdPnd:\t"), NULL, 16),
        .waits = last_number(field_of(text, "\nvoluntary_ctxt_switches:\t")),
        .preemptions = last_number(field_of(text, "\nnonvoluntary_ctxt_switches:\t")),
    };
    const char *name = field_of(text, "Name:\t");
    snprintf(status->name, sizeof status->name, "%.*s", (int)strcspn(name, "\n"), name);
    return !strchr("ZX", status->state);
}

bool proc_threads(pid_t process, struct array *threads)
{
    char path[ENTRY_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task", process);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool complete = true;
    for (const struct dirent *entry; complete && (entry = readdir(folder));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        complete = thread <= 0 || array_push(threads, &thread, sizeof thread);
    }
    closedir(folder);
    return complete;
}

pid_t proc_living_thread(pid_t process)
{
    struct array threads = {0};
    struct proc_status status;
    pid_t found = 0;
    proc_threads(process, &threads);
    for (size_t i = 0; !found && i < threads.count; i++) {
        pid_t thread = ((pid_t *)threads.items)[i];
        found = proc_status(thread, &status) ? thread : 0;
    }
    free(threads.items);
    return found;
}

size_t proc_children(pid_t thread, pid_t *children, size_t capacity)
{
    char entry[32], list[4096];
    snprintf(entry, sizeof entry, "task/%d/children", thread);
    read_short(thread, entry, list, sizeof list);
    size_t count = 0;
    /* One without its space was cut short. */
    for (char *next = list; count < capacity; count++) {
        children[count] = (pid_t)strtol(next, &next, 10);
        if (children[count] <= 0 || *next != ' ')
            break;
    }
    return count;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool proc_is_emulator(pid_t thread, char path[PATH_MAX])
{
    char link[ENTRY_PATH_SIZE];
    snprintf(link, sizeof link, "/proc/%d/exe", thread);
    ssize_t size = readlink(link, path, PATH_MAX - 1);
    path[size > 0 ? size : 0] = '\0';
    const char *name = path_base_name(path);
    return starts_with(name, "qemu-") && !starts_with(name, "qemu-system-");
}

bool proc_is_loaded_emulator(pid_t thread)
{
    char path[PATH_MAX];
    struct proc_status status;
    return proc_is_emulator(thread, path) && proc_status(thread, &status) &&
           status.caught & signal_bit(SIGBUS);
}

static const char *next_word(const char *word)
{
    return word + strlen(word) + 1;
}

/* QEMU's own words end at the first that is neither an option nor may be the value of one. */
static const char *find_option(const char *words, size_t size, const char *option)
{
    const char *found = NULL, *previous = "";
    for (const char *word = next_word(words); word < words + size; word = next_word(word)) {
        if (strcmp(word, "--") == 0 || (*word != '-' && *previous != '-'))
            break;
        if (*previous == '-' && strcmp(previous + strspn(previous, "-"), option) == 0)
            found = word;
        previous = word;
    }
    return found;
}

static const char *find_variable(const char *words, size_t size, const char *variable)
{
    for (const char *word = words; word < words + size; word = next_word(word)) {
        if (starts_with(word, variable) && word[strlen(variable)] == '=')
            return word + strlen(variable) + 1;
    }
    return NULL;
}

bool proc_emulator_setting(pid_t thread, const char *option, const char *variable, char *value,
                           size_t capacity)
{
    size_t size;
    char *words = option ? proc_read(thread, "cmdline", &size) : NULL;
    const char *found = words ? find_option(words, size, option) : NULL;
    if (!found && variable) {
        free(words);
        words = proc_read(thread, "environ", &size);
        found = words ? find_variable(words, size, variable) : NULL;
    }
    bool fits = found && strlen(found) < capacity;
    if (fits)
        memcpy(value, found, strlen(found) + 1);
    free(words);
    return fits;
}
